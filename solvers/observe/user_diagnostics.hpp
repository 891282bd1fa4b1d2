// The integrals, extremes and probes that a deck asks for, reduced on the device.
#pragma once

#include "solvers/exec/grid_kernel.hpp"
#include "solvers/observe/probes.hpp"

namespace quench {

class UserDiagnostics {
 public:
  UserDiagnostics(Domain& domain, const Stage& stage, const Variables& variables,
                  Interpolation interpolation);

  // Collective.
  ByMember<DiagnosticsRow> measure(const State& state, const Clock& clock);

 private:
  const std::vector<ReducedColumn>& columns_;
  double cell_volume_;
  GridKernel reductions_;
  Probes probes_;
};

}  // namespace quench

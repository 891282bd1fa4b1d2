#pragma once

#include "solvers/domain/pass.hpp"
#include "solvers/probes.hpp"

namespace quench {

// The integrals, extremes and probes that a deck asks for, reduced on the device.
class UserColumns {
 public:
  UserColumns(Domain& domain, const Stage& stage, const Variables& variables,
              Interpolation interpolation);

  // Collective.
  Row measure(const State& state, const Clock& clock);

 private:
  const std::vector<ReducedColumn>& columns_;
  double cell_volume_;
  std::vector<Pass> passes_;
  Probes probes_;
};

}  // namespace quench

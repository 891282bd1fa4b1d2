// A probe interpolates each variable on the device, and evaluates its formula on the results at its
// exact position. So the density of a fast wave stays flat, and the phase has no cut.
#pragma once

#include "solvers/stage/interpolation.hpp"

namespace quench {

class Probes {
 public:
  Probes(Domain& domain, const Stage& stage, Interpolation interpolation);

  // Collective. Adds a column for each probe.
  void measure(const State& state, const Clock& clock, DiagnosticsRow& row);

 private:
  // The sum of each term over this rank's points.
  std::vector<double> local_share(const Probe& probe, const Interpolation::Inputs& inputs);

  Domain& domain_;
  const Stage& stage_;
  Interpolation interpolation_;
  std::optional<Kernel> weighted_sums_;
};

}  // namespace quench

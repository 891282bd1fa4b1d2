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
  using Indices = std::array<double, kAxes>;  // they need not be whole

  std::vector<Variables> variables_at(std::span<const Indices> places,
                                      const Interpolation::Inputs& inputs);
  // The sum of each term over this rank's points.
  std::vector<double> local_share(const Indices& indices, const Interpolation::Inputs& inputs);

  Domain& domain_;
  const Stage& stage_;
  Interpolation interpolation_;
  std::optional<Kernel> weighted_sums_;
};

}  // namespace quench

// A probe interpolates each variable on the device, and evaluates its formula on the results at its
// exact position. So the density of a fast wave stays flat, and the phase has no cut.
#pragma once

#include <memory>
#include <span>

#include "solvers/stage/interpolation.hpp"

namespace quench {

class Probes {
 public:
  Probes(Domain& domain, const Stage& stage, Interpolation interpolation);

  // Collective. Adds a column for each probe.
  void measure(const State& state, const Clock& clock, DiagnosticsRow& row);

 private:
  [[nodiscard]] std::vector<double> local_share(const Probe& probe,
                                                const Interpolation::Inputs& inputs);
  [[nodiscard]] double evaluate(const Probe& probe, std::span<const double> sums,
                                const Clock& clock) const;

  Domain& domain_;
  const Stage& stage_;
  Interpolation interpolation_;
  std::optional<Kernel> weighted_sums_;
};

}  // namespace quench

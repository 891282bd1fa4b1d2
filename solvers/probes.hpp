// A probe interpolates each variable cubically, on the device, and evaluates its formula on the
// results at its exact position. So the density of a fast wave stays flat, and the phase has no
// cut.
#pragma once

#include <memory>
#include <span>

#include "solvers/problem.hpp"

namespace quench {

class Probes {
 public:
  Probes(Domain& domain, const Stage& stage, std::vector<Variable> variables);

  // Collective. Adds a column for each probe.
  void measure(const State& state, const Clock& clock, Row& row);

 private:
  [[nodiscard]] std::vector<double> local_share(const Probe& probe, const State& state) const;
  [[nodiscard]] double evaluate(const Probe& probe, std::span<const double> variables,
                                const Clock& clock) const;

  Domain& domain_;
  const Stage& stage_;
  std::vector<Variable> variables_;
  std::unique_ptr<Operation> weighted_sums_;
};

}  // namespace quench

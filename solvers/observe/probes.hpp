// A probe interpolates each variable on the device, and evaluates its formula on the results at its
// exact position. So the density of a fast wave stays flat, and the phase has no cut.
#pragma once

#include "solvers/stage/interpolation.hpp"

namespace quench {

class Probes {
 public:
  Probes(Domain& domain, const Stage& stage, Interpolation interpolation);

  // Collective. Adds a column for each probe to each member's row.
  void measure(const State& state, const Clock& clock, std::span<DiagnosticsRow> rows);

 private:
  using Indices = std::array<double, kAxes>;  // they need not be whole

  // One measurement of the state. Members that ask for the same places share their sums.
  struct Reading {
    Interpolation::Inputs inputs;
    std::map<std::vector<Indices>, std::vector<double>> sums{};  // by place, member and term
  };

  std::vector<Variables> variables_at(std::span<const Indices> places, Index member,
                                      Reading& reading);
  // The variables of each probe.
  std::vector<Variables> variables_of(Index member, std::vector<Indices> places, const Clock& clock,
                                      Reading& reading);
  // The sum of each term over this rank's points, for one member after another.
  std::vector<double> local_share(const Indices& indices, const Interpolation::Inputs& inputs);

  Domain& domain_;
  const Stage& stage_;
  Interpolation interpolation_;
  std::optional<Kernel> weighted_sums_;
};

}  // namespace quench

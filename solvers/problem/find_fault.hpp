// Finds the first place where something is wrong. Both functions are collective.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "solvers/problem/problem.hpp"

namespace quench {

struct Fault {
  formula::Expr where;  // nonzero at the faulty points
  std::string what;     // "deck.toml:7: heat.capacity is negative"
};

// Says what the first fault that occurs is, and where and when. The first form reads no field.
std::optional<std::string> find_fault(Domain& domain, std::span<const Fault> faults,
                                      const Clock& clock, const Block& sample);
std::optional<std::string> find_fault(Domain& domain, std::span<const Fault> faults,
                                      const Clock& clock, const State& state);

}  // namespace quench

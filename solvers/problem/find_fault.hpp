// Finds the first place where something is wrong. The search is collective.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "solvers/problem/problem.hpp"

namespace quench {

struct Fault {
  Expr where;        // nonzero at the faulty points
  std::string what;  // "deck.toml:7: heat.capacity is negative"
};

// Says what the first fault on `block` is, and where and when it occurs, in any member. The fields
// must be in the primary layout.
std::optional<std::string> find_fault(Domain& domain, std::span<const Fault> faults,
                                      const Clock& clock, const Block& block,
                                      const Bindings& fields = {});

}  // namespace quench

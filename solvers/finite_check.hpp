// Finds the place where a formula is not finite. All of it is collective.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "solvers/problem.hpp"

namespace quench {

// Says which formula is not finite on `state`, and where, if any is.
std::optional<std::string> find_non_finite(Domain& domain, std::span<const Formula> formulas,
                                           const Clock& clock, Variables variables,
                                           const State& state);

// Throws an InputError if a formula is not finite on `sample` whatever the state. Needs no field.
void require_finite(Domain& domain, std::span<const Formula> formulas, const Clock& clock,
                    const Block& sample);

// That, for every formula of the problem at the start of its stage; then the problem's own checks.
std::vector<Warning> check_formulas(const Problem& problem, Domain& domain, const Block& sample);

}  // namespace quench

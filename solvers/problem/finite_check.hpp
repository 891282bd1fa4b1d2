// Finds the place where a formula is not finite. Every function is collective.
#pragma once

#include <limits>
#include <optional>
#include <span>
#include <string>

#include "solvers/problem/problem.hpp"

namespace quench {

// Says which formula is not finite on `state`, and where, if any is.
std::optional<std::string> find_non_finite(Domain& domain, std::span<const Formula> formulas,
                                           const Clock& clock, Variables variables,
                                           const State& state);

// Throws a SharedError if a formula is not finite on `state` at the start of a stage.
void require_finite(Domain& domain, std::span<const Formula> formulas, const Problem& problem,
                    std::size_t stage, Variables variables, const State& state);

// Throws an InputError if a formula is not finite on `sample` whatever the state. Needs no field.
void require_finite(Domain& domain, std::span<const Formula> formulas, const Clock& clock,
                    const Block& sample);

// Checks that every formula of the problem is finite at the start of its stage, on at most so many
// of a rank's points, and then runs each StageModel's checks. The domain may be any stage's.
std::vector<Warning> check_formulas(const Problem& problem, Domain& given,
                                    Index most_points = std::numeric_limits<Index>::max());

}  // namespace quench

// Refuses the operators that a spectral stage cannot take.
#pragma once

#include "solvers/base/errors.hpp"
#include "solvers/problem/problem.hpp"

namespace quench {

// Collective. Throws an InputError if the symbol of a multiplier is not finite at a mode of
// `sample`, or if the series between the stage's walls would get an operator wrong. Warns of
// a symbol whose limit at k = 0 is lost.
std::vector<Warning> require_spectral_fit(Domain& domain, const Problem& problem, std::size_t index,
                                          const Block& sample);

// Adds a warning if the symbol is 0/0 at k = 0, but has a limit there that is not 0. The warning
// calls it `name`.
void warn_of_lost_limit(const Formula& symbol, const char* name, const Stage& stage,
                        std::vector<Warning>& warnings);

}  // namespace quench

// Checks that white noise and Fourier multipliers stand only where a stage's method can take them.
#pragma once

#include "solvers/problem/problem.hpp"

namespace quench::io {

// What a formula is told if it has white noise and is no rate.
constexpr const char* kNoiseOutsideRate =
    "white_noise() may stand only in a rate of [equations]. For a random number at each point that "
    "does not change with time, write noise()";

// Throws an InputError for a misplaced term, and sets Stage::has_white_noise.
void check_special_terms(Problem& problem);

}  // namespace quench::io

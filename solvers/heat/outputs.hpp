// Finds what a deck's outputs ask of the heat solver.
#pragma once

#include "solvers/heat/core/problem.hpp"

namespace quench::heat {

// Call once all stages have been read. It sets which variables the problem keeps and derives, and
// lets derivatives of T follow the flux. Throws an InputError for a variable where it has no
// meaning, and for a probe that is never in the part.
void prepare_outputs(HeatProblem& problem);

}  // namespace quench::heat

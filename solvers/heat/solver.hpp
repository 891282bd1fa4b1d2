#pragma once

#include "solvers/heat/problem.hpp"

namespace quench::heat {

// Sets up the initial state, and then each stage's body and stepper.
std::unique_ptr<Solver> make_solver(const HeatProblem& problem, Domain& domain);

}  // namespace quench::heat

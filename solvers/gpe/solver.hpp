#pragma once

#include "solvers/gpe/problem.hpp"

namespace quench::gpe {

// How many fields a stage holds at once.
int fields_needed(const Stage& stage);

// Holds psi from stage to stage.
std::unique_ptr<Solver> make_solver(const GpeProblem& problem, Domain& domain);

}  // namespace quench::gpe

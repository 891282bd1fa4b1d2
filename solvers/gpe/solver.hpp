#pragma once

#include "solvers/gpe/problem.hpp"

namespace quench::gpe {

// Holds psi from stage to stage.
std::unique_ptr<Solver> make_solver(const GpeProblem& problem, Domain& domain);

}  // namespace quench::gpe

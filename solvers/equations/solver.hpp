#pragma once

#include "solvers/equations/problem.hpp"

namespace quench::equations {

std::unique_ptr<Solver> make_solver(const EquationsProblem& problem, Domain& domain);

}  // namespace quench::equations

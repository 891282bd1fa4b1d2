// The stepper of a deck's own equations: Rk4 on finite differences, or Etdrk4.
#pragma once

#include "solvers/equations/problem.hpp"

namespace quench::equations {

// `named_fields` lists `fields` under their names in a checkpoint.
std::unique_ptr<Stepper> make_stepper(const EquationsProblem& problem, std::size_t stage,
                                      Domain& domain, FieldSet fields, RestartState named_fields,
                                      const StartPoint& start);

}  // namespace quench::equations

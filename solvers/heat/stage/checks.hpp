// Checks of a heat problem's coefficients and boundary conditions, before and during a run.
// Functions that take a Domain are collective.
#pragma once

#include "solvers/heat/core/problem.hpp"

namespace quench::heat {

// A stage's formulas where they apply, and 0 elsewhere.
std::vector<Formula> placed_coefficients(const HeatProblem& problem, std::size_t stage);

// Throws an InputError for any fault on `sample` that does not depend on the state.
std::vector<Warning> check_stage(const HeatProblem& problem, std::size_t stage, Domain& domain,
                                 const Block& sample);

// A formula of the deck's fields that is nonzero where a coefficient of a boundary condition has
// left its range during the run.
Expr faces_out_of_range(const HeatProblem& problem, std::size_t stage);

// Says which coefficient is out of range or not finite in this state, and where.
std::optional<std::string> find_bad_coefficient(const HeatProblem& problem, std::size_t stage,
                                                Domain& domain, const Clock& clock,
                                                const State& state);

// Gives a message if the stage's fixed dt exceeds the CFL limit of forward Euler.
std::optional<std::string> unstable_step(const Stage& stage, const Model& model, double stiffness);

}  // namespace quench::heat

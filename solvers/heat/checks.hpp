// What can be wrong with a heat problem's coefficients. Whatever takes a Domain is collective.
#pragma once

#include "solvers/heat/problem.hpp"

namespace quench::heat {

// A stage's formulas where they apply, and 0 elsewhere.
std::vector<Formula> placed_coefficients(const HeatProblem& problem, std::size_t stage);

// Throws an InputError for what is wrong on `sample` in any state.
std::vector<Warning> check_stage(const HeatProblem& problem, std::size_t stage, Domain& domain,
                                 const Block& sample);

// Of the deck's fields: nonzero where a boundary's formula has left its range during the run.
formula::Expr faces_out_of_range(const HeatProblem& problem, std::size_t stage);

// Says which coefficient is out of range or not finite in this state, and where.
std::optional<std::string> find_bad_coefficient(const HeatProblem& problem, std::size_t stage,
                                                Domain& domain, const Clock& clock,
                                                const State& state);

// Says so if the stage's own dt is too long for its method.
std::optional<std::string> unstable_step(const Stage& stage, const Model& model, double stiffness);

}  // namespace quench::heat

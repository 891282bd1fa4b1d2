#include "solvers/heat/stage/steppers.hpp"

namespace quench::heat {

StepperRecipe recipe_of(const HeatProblem& problem, std::size_t stage) {
  if (problem.stages[stage].is_stationary()) return steady_state_recipe();
  const bool is_euler = problem.models[stage].method == Method::kEuler;
  return is_euler ? euler_recipe(problem.keeps_peak) : second_order_recipe(problem, stage);
}

}  // namespace quench::heat

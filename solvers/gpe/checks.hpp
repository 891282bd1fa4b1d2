// What can be wrong with a stage's model, beyond what reading it shows.
#pragma once

#include "solvers/gpe/model.hpp"
#include "solvers/problem/problem.hpp"

namespace quench::gpe {

std::vector<Warning> model_warnings(const Stage& stage, const Model& model);

// Collective. Throws an InputError unless g is symmetric and the coupling Hermitian on `sample`,
// and damping and temperature are not negative, at several times of the stage.
void check_model(const Stage& stage, const Model& model, Domain& domain, const Block& sample);

}  // namespace quench::gpe

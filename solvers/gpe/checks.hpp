// The checks of a stage's model that the deck's reader cannot make.
#pragma once

#include "solvers/base/errors.hpp"
#include "solvers/fields/domain.hpp"
#include "solvers/gpe/core/model.hpp"
#include "solvers/problem/stage_model.hpp"

namespace quench::gpe {

// Collective. Throws an InputError unless g is symmetric and the coupling Hermitian on `sample`,
// and damping and temperature are not negative, at several times of the stage.
void check_model(const Stage& stage, const Model& model, Domain& domain, const Block& sample);

// Collective. Throws an InputError if gpe.nonlocal is not the transform of a pair potential that
// fits the box. Warns if its limit at k = 0 is lost.
std::vector<Warning> check_nonlocal(const Stage& stage, const Model& model, Domain& domain,
                                    const Block& sample);

}  // namespace quench::gpe

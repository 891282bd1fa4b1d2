// The stage that finds the Bogoliubov modes of a stationary state, and leaves the state as it is.
#pragma once

#include "solvers/fields/field_pool.hpp"
#include "solvers/gpe/core/model.hpp"
#include "solvers/problem/stepper.hpp"

namespace quench::gpe {

// The most modes that a deck may ask for. The dense problems take a time that grows as the cube of
// their number.
constexpr int kMostModes = 200;

constexpr const char* kGrowthColumn = "growth_max";
constexpr const char* kFrequencyColumns = "frequency_";
inline std::string frequency_column(Index number) {
  return kFrequencyColumns + std::to_string(number);
}

// Throws an InputError if the stage's equation has no modes, or not so many.
void require_modes(const Stage& stage, const Model& model);

// The memory that the modes of a minimum need. Any other state takes more as the search goes on.
Workspace modes_workspace(const Stage& stage, const Model& model);

// `reserved` is what the domain has room for. Throws a SharedError of that kind of failure if the
// state is not stationary.
std::unique_ptr<Stepper> make_modes_stage(Domain& domain, const Stage& stage, const Model& model,
                                          FieldSet psi, const StartPoint& start,
                                          FieldCount reserved, Failure failure);

}  // namespace quench::gpe

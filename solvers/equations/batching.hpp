// Whether the members of a batch can share a stage's method. The method follows from the shape of
// the rates, and a scanned parameter may change that shape, above all where it is 0.
#pragma once

#include "solvers/equations/problem.hpp"

namespace quench::equations {

bool has_one_method(const Stage& stage, const Model& model, const SemiDiscreteSystem& system);

}  // namespace quench::equations

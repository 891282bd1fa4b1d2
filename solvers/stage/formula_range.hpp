// What the host can tell of a stage's formulas over its whole box, without any field.
#pragma once

#include "kernels/formula/bounds.hpp"
#include "solvers/stage/stage.hpp"

namespace quench {

// The real part of each formula, and then the imaginary part of each that has one.
std::vector<Expr> parts_of(std::span<const Formula> formulas);

// Whether any of the formulas has a random draw of its own at each point.
bool draws_at_each_point(std::span<const Expr> formulas);

// Whether a formula has no jump within the box at the stage's start. Draws and arrays have many.
bool is_continuous(const Expr& formula, const Stage& stage);

// The bounds between two times of the stage. They hold for any state.
formula::Interval range_in_box(const Expr& formula, const Stage& stage, double from, double to);

// Whether every part of the formulas that depends on time alone keeps its value between two times
// of the stage, as min(t, 1) does after 1.
bool stands_still(std::span<const Expr> formulas, const Stage& stage, double from, double to);

}  // namespace quench

// White noise in a rate: its place in the formula, and the draws that stand for it during a step.
//
// A step holds the noise constant, with the variance 1 / (cell volume * dt) at each point. Its
// factors see the state at the step's start, which is Ito's reading.
#pragma once

#include "solvers/exec/bindings.hpp"
#include "solvers/stage/stage.hpp"

namespace quench {

// Whether each term holds at most one white noise, as a factor that operators may act on.
bool is_linear_in_noise(const Value& rate);

// A rate that is linear in its noise is the sum of these two parts, which keep their operators.
Value without_noise(const Value& rate);
Value noise_part(const Value& rate);

// A formula with draws at the point's index in place of its white noise.
Expr with_draws(const Expr& formula);

// The scalars of those draws, for a step of length `dt` that follows `number` others in the stage.
Bindings noise_of_step(const Stage& stage, Index number, double dt);

}  // namespace quench

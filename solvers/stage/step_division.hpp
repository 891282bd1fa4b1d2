// Divides fixed steps that are too long for a signal. A step is steep if the signal, at its
// fastest, would cross half of its amplitude in it, which for a sine is a radian a step. Steep
// steps and their neighbours are divided until they are no longer steep, or else until
//
//   (variation in steep steps) * (length of a part) / 2  <=  1% of the integral of |f - f0|,
//
// where f0 is the signal's median. The left side bounds the error of the midpoint rule, also at a
// jump. The integral covers enough steps on either side for a lone jump to pass undivided, unless
// the whole stage has under a hundred steps.
#pragma once

#include <array>

#include "solvers/stage/time_signals.hpp"

namespace quench {

// Steps are judged in windows that begin at multiples of this number.
constexpr Index kStepsInWindow = 256;
using WindowParts = std::array<Index, kStepsInWindow>;

// Raises the parts of each step of the window that begins with step `first` to what `signal` needs,
// in a stage of so many `steps`.
void divide_steps(TimeSignal& signal, double dt, Index steps, Index first, WindowParts& parts);

}  // namespace quench

// The time as formulas see it, and the time step as a parameter of kernels.
#pragma once

#include "kernels/formula/arguments.hpp"

namespace quench {

using formula::ArgName;
using formula::ArrayArg;
using formula::ScalarArg;

struct Clock {
  double time = 0;
  double stage_time = 0;  // since the start of the stage

  bool operator==(const Clock&) const = default;
};

// A deck's formulas read clock 0. A kernel that fuses several steps has a clock for each of them.
constexpr ScalarArg kTime{"t"};
constexpr ScalarArg kStageTime{"t_stage"};

constexpr ScalarArg kDt = ScalarArg::parameter("dt");

// `expr` as it will be `delay` later.
Expr delayed(const Expr& expr, const Expr& delay);

// `expr` with the clock stopped.
Expr frozen(const Expr& expr, const Clock& clock);

// `expr` on the kernel's clock of that number.
Expr on_clock(const Expr& expr, int number);

}  // namespace quench

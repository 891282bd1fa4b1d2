#include "solvers/heat/euler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "solvers/base/errors.hpp"
#include "solvers/heat/checks.hpp"

namespace quench::heat {

using formula::Expr;

namespace {

constexpr ArrayArg kNext = ArrayArg::field("next", kReal);
constexpr ArrayArg kNextPeak = ArrayArg::field("next_peak", kReal);

// At the limit itself, the finest mode would never decay.
constexpr double kShareOfLimit = 0.95;
constexpr double kSharpestCut = 4;

}  // namespace

Euler::Euler(StageContext& context, const StartPoint& start_point)
    : HeatStepper(context),
      kernels_(context.prepare_blocked(
          [this](int depth) { return describe(depth); },
          stage().is_adaptive() && context.stiffness_varies() ? 1 : kDeepestHalo)),
      step_(start_point.step),
      from_(stage().is_adaptive() ? start_point.elapsed : 0),
      stop_(stage().is_adaptive() ? start_point.elapsed : stage().end()),
      planned_(stage().steps()),
      taken_(stage().is_adaptive() ? 0 : start_point.step),
      dt_(stage().dt()) {
  if (restores(start_point)) return;
  stiffness_ = context.stiffness(clock());
  if (const auto message = unstable_step(stage(), context.model(), stiffness_)) {
    throw InputError(*message);
  }
}

RestartState Euler::restart_state() {
  if (!stage().is_adaptive()) return context().restart_state();
  return context().restart_state().add({.numbers = {{"stiffness", &stiffness_},
                                                    {"from", &from_},
                                                    {"stop", &stop_},
                                                    {"planned", &planned_},
                                                    {"taken", &taken_},
                                                    {"dt", &dt_}}});
}

StencilKernelSpec Euler::describe(int depth) const {
  const FiniteVolumeBalance& balance = context().balance();
  StencilKernelSpec spec{
      {.name = fmt::format("euler_{}_steps", depth), .arithmetic = context().domain().precision()}};
  Expr u = kU.re();
  Expr peak = kPeak.re();
  for (int step = 0; step < depth; ++step) {
    if (step > 0) {
      u = spec.add_temporary(u);
      if (context().peak() != nullptr) peak = spec.add_temporary(peak);
    }

    const auto now = [&](const Expr& expr) { return FiniteVolumeBalance::at(expr, u, peak, step); };

    std::tie(u, peak) = std::pair(fma(kDt * now(balance.rate_factor), now(balance.scaled_rhs), u),
                                  now(balance.peak));
  }
  spec.map.outputs = {{kNext, u}};
  if (context().peak() != nullptr) spec.map.outputs.push_back({kNextPeak, peak});
  return spec;
}

double Euler::position_after(Index steps) const {
  if (steps == planned_) return stop_;
  return from_ + static_cast<double>(steps) * (stage().is_adaptive() ? dt_ : 1);
}

void Euler::stop_at(double position) {
  if (stage().is_adaptive() && position != stop_) plan_steps(position);
}

void Euler::plan_steps(double stop) {
  constexpr double kMostSteps = 1e12;
  from_ = position();
  const double longest = std::min(kShareOfLimit * 2 / stiffness_, stage().adaptive().max_dt);
  const double steps = std::ceil((stop - from_) / longest * (1 - 1e-12));
  if (std::isnan(steps) || steps < 0 || steps > kMostSteps)
    context().fail(clock(), "the stable step has shrunk to nothing");
  stop_ = stop;
  planned_ = std::max(static_cast<Index>(steps), Index{1});
  taken_ = 0;
  dt_ = (stop - from_) / static_cast<double>(planned_);
}

void Euler::exchange_state(std::array<Field, 2>& other) {
  std::swap(context().u(), other[0]);
  if (context().peak() != nullptr) std::swap(*context().peak(), other[1]);
}

std::array<Field, 2> Euler::run(StageContext::Blocked& blocked) {
  Domain& domain = context().domain();
  std::array other{domain.make_field(kReal),
                   context().peak() != nullptr ? domain.make_field(kReal) : Field{}};
  Bindings bindings = context().bindings({{kNext, other[0]}, {kNextPeak, other[1]}, {kDt, dt_}});
  for (int step = 0; step < blocked.depth; ++step)
    bindings.add({stage().clock_at(position_after(taken_ + step)), step});
  blocked.kernel.run(bindings);
  exchange_state(other);
  taken_ += blocked.depth;
  step_ += blocked.depth;
  return other;
}

// A step that ends beyond the limit is taken again, shorter.
void Euler::step_within_moving_limit() {
  for (bool stable = false; !stable;) {
    std::array<Field, 2> before = run(kernels_.back());
    stiffness_ = context().stiffness(clock());
    stable = !(stiffness_ * dt_ > 2 / kShareOfLimit);
    if (!stable) {
      exchange_state(before);
      --taken_;
      --step_;
      stiffness_ = std::min(stiffness_, kSharpestCut * 2 / dt_);
    }
    before = {};  // a failure needs the memory
    if (taken_ < planned_) plan_steps(stop_);
  }
}

void Euler::advance(Index steps) {
  while (steps > 0 && taken_ < planned_) {
    if (stage().is_adaptive() && context().stiffness_varies()) {
      step_within_moving_limit();
      --steps;
      continue;
    }
    StageContext::Blocked& blocked = deepest_within(kernels_, std::min(steps, planned_ - taken_));
    run(blocked);
    steps -= blocked.depth;
  }
}

DiagnosticsRow Euler::measure() {
  DiagnosticsRow row = context().diagnose(clock());
  if (!stage().is_adaptive() && context().stiffness_varies() && !finished()) {
    if (const auto message =
            unstable_step(stage(), context().model(), context().stiffness(clock()))) {
      throw NumericalError(fmt::format("at t = {:g}, {}", clock().time, *message));
    }
  }
  return row;
}

}  // namespace quench::heat

#include "solvers/heat/euler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "solvers/errors.hpp"
#include "solvers/heat/checks.hpp"

namespace quench::heat {

using formula::Expr;

namespace {

enum EulerSlot : std::uint8_t { kNext = 1, kNextPeak };

// Each step of a pass has the clock as scalars, and then dt.
constexpr int kScalarsPerStep = kClockScalars + 1;

// At the limit itself, the finest mode would never decay.
constexpr double kShareOfLimit = 0.95;
constexpr double kSharpestCut = 4;

}  // namespace

Euler::Euler(Body& body, const Onset& onset)
    : BodyStepper(body),
      passes_(
          body.prepare_blocked([this](int depth) { return describe(depth); },
                               stage().free_steps && body.stiffness_varies() ? 1 : kDeepestHalo)),
      step_(onset.step),
      from_(stage().free_steps ? onset.elapsed : 0),
      stop_(stage().free_steps ? onset.elapsed : stage().end()),
      planned_(stage().steps),
      taken_(stage().free_steps ? 0 : onset.step),
      dt_(stage().dt()) {
  if (recalls(onset)) return;
  stiffness_ = body.stiffness(clock());
  if (const auto message = unstable_step(stage(), body.model(), stiffness_)) {
    throw InputError(*message);
  }
}

Memory Euler::memory() {
  if (!stage().free_steps) return body().memory();
  return body().memory().add({.numbers = {{"stiffness", &stiffness_},
                                          {"from", &from_},
                                          {"stop", &stop_},
                                          {"planned", &planned_},
                                          {"taken", &taken_},
                                          {"dt", &dt_}}});
}

StencilSpec Euler::describe(int depth) const {
  const Balance& balance = body().balance();
  StencilSpec spec{body().domain().pointwise(body().domain().precision())};
  Expr u = Balance::state();
  Expr peak = Balance::earlier_peak();
  for (int step = 0; step < depth; ++step) {
    if (step > 0) {
      u = spec.keep(u);
      if (body().peak() != nullptr) peak = spec.keep(peak);
    }
    const int clock = step * kScalarsPerStep;
    const auto now = [&](const Expr& expr) { return Balance::at(expr, u, peak, clock); };
    const Expr dt = Expr::scalar(clock + kClockScalars);
    std::tie(u, peak) =
        std::pair(fma(dt * now(balance.rate_factor), now(balance.drive), u), now(balance.peak));
  }
  spec.map.outputs = {{kNext, u}};
  if (body().peak() != nullptr) spec.map.outputs.push_back({kNextPeak, peak});
  return spec;
}

double Euler::position_after(Index steps) const {
  if (steps == planned_) return stop_;
  return from_ + static_cast<double>(steps) * (stage().free_steps ? dt_ : 1);
}

void Euler::stop_at(double position) {
  if (stage().free_steps && position != stop_) plan_steps(position);
}

void Euler::plan_steps(double stop) {
  constexpr double kMostSteps = 1e12;
  from_ = position();
  const double longest = std::min(kShareOfLimit * 2 / stiffness_, stage().max_dt);
  const double steps = std::ceil((stop - from_) / longest * (1 - 1e-12));
  if (std::isnan(steps) || steps < 0 || steps > kMostSteps)
    body().fail(clock(), "the stable step has shrunk to nothing");
  stop_ = stop;
  planned_ = std::max(static_cast<Index>(steps), Index{1});
  taken_ = 0;
  dt_ = (stop - from_) / static_cast<double>(planned_);
}

void Euler::exchange_state(std::array<Field, 2>& other) {
  std::swap(body().u(), other[0]);
  if (body().peak() != nullptr) std::swap(*body().peak(), other[1]);
}

std::array<Field, 2> Euler::run(Body::Blocked& blocked) {
  std::vector<double> scalars;
  for (int step = 0; step < blocked.depth; ++step) {
    const Clock clock = stage().clock_at(position_after(taken_ + step));
    scalars.insert(scalars.end(), {clock[kTime], clock[kStageTime], dt_});
  }
  Domain& domain = body().domain();
  const bool keeps_peak = body().peak() != nullptr;
  std::array other{domain.make_field(), keeps_peak ? domain.make_field() : Field{}};
  blocked.pass.run(body().slots({&other.front(), keeps_peak ? &other.back() : nullptr}), scalars);
  exchange_state(other);
  taken_ += blocked.depth;
  step_ += blocked.depth;
  return other;
}

// A step that ends beyond the limit is taken again, shorter.
void Euler::step_within_moving_limit() {
  for (bool stable = false; !stable;) {
    std::array<Field, 2> before = run(passes_.back());
    stiffness_ = body().stiffness(clock());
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
    if (stage().free_steps && body().stiffness_varies()) {
      step_within_moving_limit();
      --steps;
      continue;
    }
    Body::Blocked& blocked = deepest_within(passes_, std::min(steps, planned_ - taken_));
    run(blocked);
    steps -= blocked.depth;
  }
}

Row Euler::measure() {
  Row row = body().diagnose(clock());
  if (!stage().free_steps && body().stiffness_varies() && !finished()) {
    if (const auto message = unstable_step(stage(), body().model(), body().stiffness(clock()))) {
      throw NumericalError(fmt::format("at t = {:g}, {}", clock()[kTime], *message));
    }
  }
  return row;
}

}  // namespace quench::heat

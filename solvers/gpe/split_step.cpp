#include "solvers/gpe/split_step.hpp"

#include <algorithm>
#include <numbers>
#include <utility>

namespace quench::gpe {

using formula::Expr;
using formula::Value;

namespace {

enum StepSlot : std::uint8_t { kOpen = 0, kClosed = 1, kTurned = 1 };

Value delayed(const Value& value, double delay) {
  return value.each_part([&](const Expr& part) { return quench::delayed(part, delay); });
}

// exp(-i duration energy)
Value evolution(const Expr& energy, double duration) {
  return unit_phase(-duration / std::numbers::pi * energy);
}

}  // namespace

SplitStep::Factors SplitStep::tabulate(const Hamiltonian& hamiltonian, const Stage& stage,
                                       Tables& tables) {
  const double dt = stage.dt();
  Factors factors;
  for (const int axis : hamiltonian.axes()) {
    const double scale = 1 / hamiltonian.points(axis);
    const double rounded = static_cast<float>(scale);
    const double base = tables.precision() == Precision::kSingle && rounded != scale ? rounded : 0;
    const Value kinetic =
        tables.tabulated(evolution(hamiltonian.dispersion(axis), dt) * scale - base);
    factors.kinetic_base[axis] = base;
    factors.kinetic_before[axis] = delayed(kinetic, -dt / 2);
    factors.kinetic_after[axis] = delayed(kinetic, dt / 2);
  }
  // Each half of N takes the coefficients at its own middle, which keeps the order across a switch.
  const Expr energy = tables.tabulated(hamiltonian.potential()) +
                      tables.tabulated(hamiltonian.g()) * abs_squared(Value::carried());
  const Expr before = quench::delayed(energy, -dt / 4);
  const Expr after = quench::delayed(energy, dt / 4);
  factors.local_before = evolution(before, dt / 2);
  factors.local_after = evolution(after, dt / 2);
  factors.local_both =
      energy.uses().scalars ? evolution(before + after, dt / 2) : evolution(energy, dt);
  return factors;
}

SplitStep::SplitStep(Domain& domain, const Hamiltonian& hamiltonian, const Stage& stage, Field& psi,
                     const Onset& onset)
    : domain_(domain),
      stage_(stage),
      psi_(psi),
      tables_(domain.grid(), domain.split(), domain.precision()),
      diagnostics_(domain, hamiltonian),
      step_(onset.step) {
  if (stage.steps == 0) return;
  prepare_sweeps(hamiltonian);
  tables_.fill(domain);
  if (onset.saved != nullptr) recall(domain, *onset.saved, memory());
}

void SplitStep::prepare_sweeps(const Hamiltonian& hamiltonian) {
  const Factors factors = tabulate(hamiltonian, stage_, tables_);
  const std::vector<int>& axes = hamiltonian.axes();
  const auto begin = [&](int axis) {
    return domain_.sweep(axis, hamiltonian.basis(axis)).load(kOpen);
  };
  const auto with_kinetic = [&](SweepSpec sweep, const std::array<Value, kAxes>& rests) {
    const double base = factors.kinetic_base[sweep.axis];
    const Value& rest = rests[sweep.axis];
    if (base == 0) return sweep.forward().multiply(rest).inverse();
    return sweep.forward().assign(base * Value::carried() + rest * Value::carried()).inverse();
  };
  const auto finish_step = [&](int axis) {
    return with_kinetic(begin(axis), factors.kinetic_before);
  };
  // On a single axis a step has one kinetic factor, which is left to the sweep that finishes it.
  const auto start_step = [&](SweepSpec sweep, StepSlot to = kOpen) {
    if (axes.size() > 1) sweep = with_kinetic(sweep, factors.kinetic_after);
    return Pass(domain_, sweep.store(to), &tables_);
  };

  opening_ =
      start_step(begin(step_ % 2 == 0 ? axes.front() : axes.back()).multiply(factors.local_after));
  const bool middle_turns = domain_.split().transposes() && domain_.split().whole_axis() == 1;
  if (axes.size() == kAxes) middle_ = start_step(begin(axes[1]), middle_turns ? kTurned : kOpen);
  for (const int axis : axes) {
    if (axis != axes.front() && axis != axes.back()) continue;
    turns_.push_back(start_step(finish_step(axis).multiply(factors.local_both)));
    closings_.emplace_back(domain_, finish_step(axis).multiply(factors.local_before).store(kClosed),
                           &tables_);
  }
}

void SplitStep::advance(Index steps) {
  const Index last = std::min(step_ + steps, stage_.steps);
  if (step_ == last) return;
  for (; step_ < last; ++step_) {
    const Clock clock = stage_.clock_at(position());
    Pass& turn = std::exchange(is_open_, true) ? turns_[end()] : *opening_;
    const Pass& next_turn = turns_[(step_ + 1) % turns_.size()];
    turn.run_before(middle_ ? *middle_ : next_turn, psi_, clock);
    if (middle_) middle_->run_before(next_turn, psi_, clock);
  }
  if (!finished()) return;
  close_into(psi_);
  is_open_ = false;
}

void SplitStep::close_into(Field& closed) {
  closings_[end()].run({&psi_, &closed}, stage_.clock_at(position()));
}

State SplitStep::state() {
  State state{{&psi_}};
  if (is_open_) {
    state.fields = {&state.copies.emplace_back(domain_.make_field())};
    close_into(state.copies.front());
  }
  return state;
}

Row SplitStep::diagnose(State state) {
  return diagnostics_.measure(std::move(state), stage_.clock_at(position()));
}

}  // namespace quench::gpe

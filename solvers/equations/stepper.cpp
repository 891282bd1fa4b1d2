#include "solvers/equations/stepper.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "solvers/base/errors.hpp"
#include "solvers/equations/interpolation.hpp"
#include "solvers/integrators/rk4_stability.hpp"

namespace quench::equations {

namespace {

// Each result has a member for every field.
constexpr ResultName kLeast{"least"};
constexpr ResultName kMost{"most"};
constexpr ResultName kSum{"sum"};

KernelSpec measuring(std::span<const formula::Value> fields) {
  KernelSpec spec{"field_diagnostics"};
  for (Index i = 0; i < std::ssize(fields); ++i) {
    const formula::Expr size = fields[i].complex ? abs(fields[i]) : fields[i].re;
    spec.reductions.insert(spec.reductions.end(), {min_of(kLeast[i], size), max_of(kMost[i], size),
                                                   sum_of(kSum[i], size)});
  }
  return spec;
}

}  // namespace

EquationsStepper::EquationsStepper(const EquationsProblem& problem, std::size_t index,
                                   Domain& domain, FieldSet fields, RestartState named_fields,
                                   const StartPoint& start_point)
    : problem_(problem),
      index_(index),
      domain_(domain),
      stage_(problem.stages[index]),
      fields_(std::move(fields)),
      named_fields_(std::move(named_fields)),
      remainders_(domain, fields_),
      columns_(domain, measuring(problem.loads(index))),
      step_(start_point.step) {
  if (start_point.saved != nullptr) restore(domain, *start_point.saved, restart_state());
  if (stage_.steps() == 0) return;
  const SemiDiscreteSystem system = problem.system(index);
  if (problem.models[index].method == Method::kSpectral) {
    spectral_.emplace(domain, stage_, system);
  } else {
    halos_.emplace(domain, periodic_axes(stage_.boundaries),
                   ArrayType{problem.state_count().complex > 0, domain.precision()});
    stencil_.emplace(domain, stage_, system, *halos_, problem.execution.max_fused_steps);
    if (step_ == 0) warnings_ = check_step(domain, stage_, system, fields_);
  }
}

void EquationsStepper::advance(Index steps) {
  const Index end = std::min(step_ + steps, stage_.steps());
  if (stencil_) stencil_->advance(fields_, remainders_.fields(), step_, end);
  if (spectral_) spectral_->advance(fields_, remainders_.fields(), step_, end);
  step_ = end;
}

// Always in one layout, on which the rounding of sums depends.
State EquationsStepper::state() {
  for (Field* field : fields_) domain_.ensure_layout(*field, Layout::kPrimary);
  return {fields_};
}

DiagnosticsRow EquationsStepper::diagnose(State state) {
  const Results results = columns_.run(state.bindings()).results();
  DiagnosticsRow row;
  std::vector<std::string> broken;
  for (Index i = 0; i < problem_.fields(); ++i) {
    const std::string& name = problem_.unknowns[i].name;
    const double mean = results[kSum[i]] / static_cast<double>(stage_.grid.whole().points());
    if (!std::isfinite(mean)) broken.push_back(name);
    row.insert({{name + "_min", results[kLeast[i]]},
                {name + "_max", results[kMost[i]]},
                {name + "_mean", mean}});
  }
  if (broken.empty()) return row;
  throw NumericalError(
      fmt::format("{}: {} {} no longer finite at t = {:g}. Unless the solution itself blows up, "
                  "try a smaller dt",
                  stage_.origin, fmt::join(broken, ", "), broken.size() == 1 ? "is" : "are",
                  stage_.clock_at(position()).time));
}

Interpolation EquationsStepper::interpolation() {
  return cubic_interpolation(stage_.grid, {stage_.boundaries, problem_.models[index_].walls},
                             problem_.loads(index_));
}

}  // namespace quench::equations

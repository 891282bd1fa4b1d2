#include "solvers/equations/stepper.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "solvers/base/errors.hpp"
#include "solvers/equations/interpolation.hpp"
#include "solvers/integrators/rk4_stability.hpp"

namespace quench::equations {

RestartState restart_state_of(const EquationsProblem& problem, std::span<Field* const> fields) {
  RestartState memory;
  for (std::size_t i = 0; i < fields.size(); ++i)
    memory.fields[problem.unknowns[i].name] = fields[i];
  return memory;
}

EquationsStepper::EquationsStepper(const EquationsProblem& problem, std::size_t index,
                                   Domain& domain, std::vector<Field*> fields,
                                   const StartPoint& start_point)
    : problem_(problem),
      index_(index),
      domain_(domain),
      stage_(problem.stages[index]),
      fields_(std::move(fields)),
      remainders_(domain, problem.fields()),
      step_(start_point.step) {
  if (start_point.saved != nullptr) restore(domain, *start_point.saved, restart_state());
  std::vector<Reduction> columns;
  for (const formula::Value& field : problem.loads(index)) {
    const formula::Expr size = field.complex ? abs(field) : field.re;
    for (const ReduceOp fold : {ReduceOp::kMin, ReduceOp::kMax, ReduceOp::kSum})
      columns.push_back({fold, size});
  }
  for (const PointwiseSpec& batch : in_batches(domain.pointwise(), columns))
    measures_.emplace_back(domain, batch);
  if (stage_.steps == 0) return;
  const SemiDiscreteSystem system = problem.system(index);
  if (problem.is_spectral(index)) {
    spectral_.emplace(domain, stage_, system.rates);
  } else {
    stencil_.emplace(domain, stage_, system, problem.max_fused_stages);
    if (step_ == 0) warnings_ = check_step(domain, stage_, system, fields_);
  }
}

void EquationsStepper::advance(Index steps) {
  const Index end = std::min(step_ + steps, stage_.steps);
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
  const std::vector<std::string> columns = problem_.columns();
  std::vector<double> totals;
  for (GridKernel& kernel : measures_)
    std::ranges::copy(kernel.run(state.fields).results(), std::back_inserter(totals));
  DiagnosticsRow row;
  std::vector<std::string> broken;
  for (std::size_t field = 0; field < fields_.size(); ++field) {
    const std::size_t mean = 3 * field + 2;
    totals[mean] /= static_cast<double>(stage_.grid.whole().points());
    if (!std::isfinite(totals[mean])) broken.push_back(problem_.unknowns[field].name);
    for (std::size_t i = mean - 2; i <= mean; ++i) row[columns[i]] = totals[i];
  }
  if (broken.empty()) return row;
  throw NumericalError(
      fmt::format("{}: {} {} no longer finite at t = {:g}. Unless the solution itself blows up, "
                  "try a smaller dt",
                  stage_.origin, fmt::join(broken, ", "), broken.size() == 1 ? "is" : "are",
                  stage_.clock_at(position())[kTime]));
}

Interpolation EquationsStepper::interpolation() {
  return cubic_interpolation(stage_.grid, problem_.difference_scheme(index_).conditions,
                             problem_.loads(index_));
}

}  // namespace quench::equations

#include "solvers/equations/stepper.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "solvers/differences/stability.hpp"
#include "solvers/equations/interpolation.hpp"
#include "solvers/errors.hpp"

namespace quench::equations {

Memory remembered(const EquationsProblem& problem, std::span<Field* const> fields) {
  Memory memory;
  for (std::size_t i = 0; i < fields.size(); ++i)
    memory.fields[problem.unknowns[i].name] = fields[i];
  return memory;
}

EquationsStepper::EquationsStepper(const EquationsProblem& problem, std::size_t index,
                                   Domain& domain, std::vector<Field*> fields, const Onset& onset)
    : problem_(problem),
      index_(index),
      domain_(domain),
      stage_(problem.stages[index]),
      fields_(std::move(fields)),
      remainders_(domain, problem.fields()),
      step_(onset.step) {
  if (onset.saved != nullptr) recall(domain, *onset.saved, memory());
  std::vector<Reduction> columns;
  for (const formula::Value& field : problem.loads(index)) {
    const formula::Expr size = field.complex ? abs(field) : field.re;
    for (const Fold fold : {Fold::kMin, Fold::kMax, Fold::kSum}) columns.push_back({fold, size});
  }
  for (const PointwiseSpec& batch : in_batches(domain.pointwise(), columns))
    measures_.emplace_back(domain, batch);
  if (stage_.steps == 0) return;
  const System system = problem.system(index);
  if (problem.is_spectral(index)) {
    spectral_.emplace(domain, stage_, system.rates);
  } else {
    stencil_.emplace(domain, stage_, system, problem.most_stages_in_pass);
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
  for (Field* field : fields_) domain_.arrange(*field, Layout::kHome);
  return {fields_};
}

Row EquationsStepper::diagnose(State state) {
  const std::vector<std::string> columns = problem_.columns();
  std::vector<double> totals;
  for (Pass& pass : measures_)
    std::ranges::copy(pass.run(state.fields).totals(), std::back_inserter(totals));
  Row row;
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
  return cubic_interpolation(stage_.grid, problem_.differencing(index_).borders,
                             problem_.loads(index_));
}

}  // namespace quench::equations

// The stepper and the solver of a deck's own equations: Rk4 on finite differences, or Etdrk4.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "kernels/formula/calculus.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/equations/interpolation.hpp"
#include "solvers/equations/problem.hpp"
#include "solvers/integrators/compensated_sum.hpp"
#include "solvers/integrators/etdrk4.hpp"
#include "solvers/integrators/rk4_stability.hpp"
#include "solvers/problem/derived_fields.hpp"
#include "solvers/problem/finite_check.hpp"

namespace quench::equations {

namespace {

// Each result has a member for every field.
constexpr ResultName kLeast{"least"};
constexpr ResultName kMost{"most"};
constexpr ResultName kSum{"sum"};

// The minimum, maximum and sum of each field, or of its modulus if it is complex.
KernelSpec measuring(std::span<const Value> fields) {
  KernelSpec spec{"field_diagnostics"};
  for (Index i = 0; i < std::ssize(fields); ++i) {
    const Expr size = fields[i].complex ? abs(fields[i]) : fields[i].re;
    spec.reductions.insert(spec.reductions.end(), {min_of(kLeast[i], size), max_of(kMost[i], size),
                                                   sum_of(kSum[i], size)});
  }
  return spec;
}

// Between steps, both methods keep nothing but the fields at the points, and their remainders.
class EquationsStepper final : public Stepper {
 public:
  EquationsStepper(const EquationsProblem& problem, std::size_t index, Domain& domain,
                   FieldSet fields, RestartState named_fields, const StartPoint& start)
      : problem_(problem),
        index_(index),
        domain_(domain),
        stage_(problem.stages[index]),
        fields_(std::move(fields)),
        named_fields_(std::move(named_fields)),
        remainders_(domain, fields_),
        columns_(domain, measuring(problem.loads(index))),
        step_(start.step) {
    if (start.saved != nullptr) restore(domain, *start.saved, restart_state());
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

  [[nodiscard]] Index step() const override { return step_; }
  [[nodiscard]] bool finished() const override { return step_ == stage_.steps(); }
  [[nodiscard]] std::vector<Warning> warnings() const override { return warnings_; }
  RestartState restart_state() override { return remainders_.added_to(named_fields_); }

  void advance(Index steps) override {
    const Index end = std::min(step_ + steps, stage_.steps());
    if (stencil_) stencil_->advance(fields_, remainders_.fields(), step_, end);
    if (spectral_) spectral_->advance(fields_, remainders_.fields(), step_, end);
    step_ = end;
  }

  // The state is always in one layout, because the rounding of sums depends on that.
  State state() override {
    for (Field* field : fields_) domain_.ensure_layout(*field, Layout::kPrimary);
    return {fields_};
  }

  DiagnosticsRow diagnose(State state) override {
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

  Interpolation interpolation() override {
    return cubic_interpolation(stage_.grid, {stage_.boundaries, problem_.models[index_].walls},
                               problem_.loads(index_));
  }

 private:
  const EquationsProblem& problem_;
  std::size_t index_;
  Domain& domain_;
  const Stage& stage_;
  FieldSet fields_;
  RestartState named_fields_;
  Remainders remainders_;
  std::optional<HaloExchange> halos_;
  std::optional<Rk4> stencil_;
  std::optional<Etdrk4> spectral_;
  GridKernel columns_;
  std::vector<Warning> warnings_;
  Index step_;
};

// A formula that is finite wherever every part of the rate without derivatives is.
Formula without_operators(const Formula& rate) {
  Expr faults = 0;
  Rewriter visit([&](const Expr& node) -> std::optional<Expr> {
    if (node.uses().operators > 0) return std::nullopt;
    faults = faults + non_finite(node);
    return node;
  });
  static_cast<void>(rate.value.each_part(visit));
  return {select(faults, Expr(std::numeric_limits<double>::infinity()), 0), rate.origin};
}

class EquationsSolver final : public Solver {
 public:
  EquationsSolver(const EquationsProblem& problem, Domain& domain)
      : Solver(problem, domain), problem_(problem) {}

 private:
  std::unique_ptr<Stepper> make_stepper(std::size_t index, const StartPoint& start) override {
    return std::make_unique<EquationsStepper>(problem_, index, domain(), fields(),
                                              Solver::restart_state(), start);
  }

  // Requires finite rates. A rate that may be undefined is tried whole, as far as the stage
  // has the fields to spare for its derivatives.
  void prepare_stage(std::size_t index) override {
    if (problem_.stages[index].steps() == 0) return;
    const Variables own = problem_.variables();
    const FieldCount reserved = problem_.fields_needed(index);
    const auto fits = [&](FieldCount derived) {
      const FieldCount needed = problem_.state_count() + derived;
      return needed.real <= reserved.real && needed.complex <= reserved.complex &&
             derived.real + derived.complex <= DerivedFields::kMostFields;
    };
    std::vector<Formula> tried;
    std::vector<Expr> whole;
    for (const Formula& rate : problem_.models[index].rates) {
      tried.push_back(without_operators(rate));
      const Expr sum = rate.value.re + rate.value.im;
      if (sum.uses().operators == 0 || !may_be_undefined(sum)) continue;
      whole.push_back(sum);
      if (!fits(DerivedFields::fields_for(whole, problem_, index))) {
        whole.pop_back();
        continue;
      }
      tried.push_back(
          {Expr::variable(static_cast<int>(own.size() + whole.size()) - 1), rate.origin});
    }
    const auto [variables, state] =
        initial_derived_fields(domain(), problem_, index, fields(), whole);
    require_finite(domain(), tried, problem_, index, variables, state);
  }

  const EquationsProblem& problem_;
};

}  // namespace

std::unique_ptr<Solver> EquationsProblem::make_solver(Domain& domain) const {
  return std::make_unique<EquationsSolver>(*this, domain);
}

}  // namespace quench::equations

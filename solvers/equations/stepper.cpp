#include "solvers/equations/stepper.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "solvers/base/errors.hpp"
#include "solvers/equations/drift_check.hpp"
#include "solvers/equations/interpolation.hpp"
#include "solvers/equations/rounding_growth.hpp"
#include "solvers/equations/tail_check.hpp"
#include "solvers/integrators/etdrk4.hpp"
#include "solvers/integrators/method_of_lines.hpp"
#include "solvers/integrators/step_control.hpp"
#include "solvers/mesh/coordinates.hpp"
#include "solvers/problem/find_fault.hpp"
#include "solvers/stage/formula_range.hpp"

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

// All that a stage's steps evaluate: the rates, and the values on the faces.
std::vector<Expr> formulas_of(const Model& model) {
  std::vector<Formula> all = model.rates;
  for (const auto& [face, formula] : model.wall_formulas) all.push_back(formula);
  return parts_of(all);
}

// A Robin condition without a solution makes its ghosts infinite.
std::string advice_on_walls(const Model& model) {
  for (const WallRequests& requests : model.requests) {
    for (const WallRequest& request : requests) {
      if (!request.gradient || !request.gradient->value.uses().data) continue;
      return fmt::format(". Or no value on the face meets {}; then try more points, or a flux",
                         request.gradient->origin);
    }
  }
  return "";
}

class EquationsStepper final : public Stepper {
 public:
  EquationsStepper(const EquationsProblem& problem, std::size_t index, Domain& domain,
                   FieldSet fields, RestartState named_fields, const StartPoint& start)
      : problem_(problem),
        index_(index),
        domain_(domain),
        fields_(std::move(fields)),
        named_fields_(std::move(named_fields)),
        integrator_(domain, stage_, fields_, fastest_rate(stage_, model_, system_),
                    std::bind_front(&EquationsStepper::take, this)),
        control_(
            StepControl::make({domain, stage_, integrator_, formulas_of(model_), start, notices_})),
        columns_(domain, measuring(problem.loads(index))) {
    if (stage_.evolves() && model_.method == Method::kSpectral)
      spectral_.emplace(domain, stage_, system_);
    Etdrk4* const spectral = spectral_ ? &*spectral_ : nullptr;
    if (stage_.evolves() && stage_.checks[Check::kSpectralTail] && has_taken_transforms())
      rounding_.emplace(domain, problem, index, fields_, *control_, spectral);
    if (start.saved != nullptr) restore(domain, *start.saved, restart_state());
    if (!stage_.evolves()) return;
    if (start.saved == nullptr) require_finite_conditions();
    if (!spectral_) {
      halos_.emplace(domain, periodic_axes(stage_.boundaries),
                     ArrayType{problem.state_count().complex > 0, domain.precision()});
      stencil_.emplace(domain, system_, *halos_, problem.execution.max_fused_steps);
    }
    HaloExchange* const halos = halos_ ? &*halos_ : nullptr;
    tail_.emplace(
        TailCheck::Inputs{domain, stage_, system_, integrator_, *control_, halos, spectral},
        model_);
    drift_.emplace(problem, index, domain, halos,
                   spectral != nullptr ? spectral->spare_derived() : FieldSet());
  }

  [[nodiscard]] Index step() const override { return control_->step(); }
  [[nodiscard]] double position() const override { return control_->position(); }
  [[nodiscard]] bool finished() const override { return control_->finished(); }
  [[nodiscard]] bool heeds_stops() const override { return true; }
  void plan_steps() override { control_->plan(); }
  void stop_at(double position) override { stop_ = position; }

  void advance(Index steps) override {
    const double stop = std::exchange(stop_, stage_.end());
    while (steps > 0 && position() < stop) {
      const Index before = step();
      control_->stop_at(stop);
      try {
        control_->advance(rounding_ ? std::min(steps, rounding_->measure_if_due()) : steps);
      } catch (const NumericalError&) {
        blame_rounding();
        throw;
      }
      steps -= step() - before;
    }
    if (rounding_ && finished()) rounding_->measure_if_due();
  }

  RestartState restart_state() override {
    RestartState state = integrator_.restart_state(named_fields_).add(control_->restart_state());
    return rounding_ ? state.add(rounding_->restart_state()) : state;
  }

  // The state is always in one layout, because the rounding of sums depends on that.
  State state() override {
    for (Field* field : fields_) domain_.ensure_layout(*field, Layout::kPrimary);
    return {fields_};
  }

  ByMember<DiagnosticsRow> diagnose_members(State state) override {
    rows_ = columns_.run(state.bindings())
                .results()
                .each(std::bind_front(&EquationsStepper::row_of, this));
    step_of_rows_ = step();
    return rows_;
  }

  ByMember<std::vector<Finding>> inspect_members(std::span<Numbers> memories) override {
    if (step_of_rows_ != step()) diagnose_members(state());
    if (rounding_ && step() == 0) rounding_->load_levels(memories);
    if (rounding_ && finished()) rounding_->save_levels(memories);
    ByMember<std::vector<Finding>> findings = for_members(domain_.members(), [&](Index member) {
      return rounding_ ? rounding_->findings(member) : std::vector<Finding>();
    });
    const Clock clock = stage_.clock_at(position());
    if (tail_) tail_->inspect(state(), memories, findings);
    if (drift_) drift_->inspect(fields_, rows_, clock, memories, findings);
    return findings;
  }

  Interpolation interpolation() override {
    return cubic_interpolation(stage_.grid, system_.scheme.conditions, problem_.loads(index_));
  }

 private:
  [[nodiscard]] DiagnosticsRow row_of(const MemberResults& results) const {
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
    blame_rounding();
    throw NumericalError(
        fmt::format("{}: {} {} no longer finite at t = {:g}. Unless the solution itself blows up, "
                    "try a smaller dt{}",
                    stage_.origin, fmt::join(broken, ", "), broken.size() == 1 ? "is" : "are",
                    stage_.clock_at(position()).time, advice_on_walls(model_)));
  }

  void take(const FieldSet& u, const FieldSet& remainders, const Steps& steps, Index count) {
    if (stencil_) stencil_->advance(u, remainders, steps, count);
    if (spectral_) spectral_->advance(u, remainders, steps, count);
  }

  // Whether this stage or an earlier one steps by the spectral method.
  [[nodiscard]] bool has_taken_transforms() const {
    return std::ranges::any_of(std::views::iota(std::size_t{0}, index_ + 1), [&](std::size_t i) {
      return problem_.stages[i].evolves() && problem_.models[i].method == Method::kSpectral;
    });
  }

  // Rounding errors may blow the fields up before the next check. This names that cause.
  void blame_rounding() const {
    if (!rounding_) return;
    const std::string origin =
        fmt::format("{}, at t = {:g}", stage_.origin, stage_.clock_at(position()).time);
    for (Index member = 0; member < domain_.members(); ++member) {
      for (const Finding& finding : rounding_->findings(member)) {
        if (stage_.checks.is_exceeded(finding.check, finding.value))
          throw NumericalError(stage_.checks.message(origin, finding));
      }
    }
  }

  // Throws an InputError unless the conditions that read the fields are finite in the first state.
  void require_finite_conditions() {
    const CellCoordinates coordinates(stage_.grid, stage_.boundaries);
    Rewriter resolve = resolver(problem_.variables());
    std::vector<Fault> faults;
    for (const auto& [face, formula] : model_.wall_formulas) {
      if (!formula.value.uses().data) continue;
      const Expr held = with_held_values(formula.value.re + formula.value.im, face, model_.walls);
      faults.push_back(
          {coordinates.edge(face) * non_finite(coordinates.on_box_face(resolve(held), face)),
           formula.origin + " is not finite on the outer face of the cell"});
    }
    if (faults.empty()) return;
    if (const auto message =
            find_fault(domain_, faults, stage_.clock_at(0), domain_.block(), state().bindings()))
      throw InputError(*message);
  }

  const EquationsProblem& problem_;
  std::size_t index_;
  Domain& domain_;
  const Stage& stage_ = problem_.stages[index_];
  const Model& model_ = problem_.models[index_];
  SemiDiscreteSystem system_ = problem_.system(index_);
  FieldSet fields_;
  RestartState named_fields_;
  MethodOfLines integrator_;
  std::unique_ptr<StepControl> control_;
  double stop_ = stage_.end();
  std::optional<HaloExchange> halos_;
  std::optional<Rk4> stencil_;
  std::optional<Etdrk4> spectral_;

  GridKernel columns_;
  ByMember<DiagnosticsRow> rows_;  // the last, which the checks share with the output
  Index step_of_rows_ = -1;
  std::optional<TailCheck> tail_;
  std::optional<RoundingGrowth> rounding_;
  std::optional<DriftCheck> drift_;
};

}  // namespace

std::unique_ptr<Stepper> make_stepper(const EquationsProblem& problem, std::size_t stage,
                                      Domain& domain, FieldSet fields, RestartState named_fields,
                                      const StartPoint& start) {
  return std::make_unique<EquationsStepper>(problem, stage, domain, std::move(fields),
                                            std::move(named_fields), start);
}

}  // namespace quench::equations

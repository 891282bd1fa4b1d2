#include "solvers/equations/stepper.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "solvers/base/errors.hpp"
#include "solvers/equations/drift_check.hpp"
#include "solvers/equations/interpolation.hpp"
#include "solvers/integrators/etdrk4.hpp"
#include "solvers/integrators/method_of_lines.hpp"
#include "solvers/integrators/step_control.hpp"
#include "solvers/mesh/coordinates.hpp"
#include "solvers/operators/spectral_tail.hpp"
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

// The speed along `axis` of the slowest field, or 0 unless every Fourier mode evolves by itself.
// Only then must a wave's lag add up: a source, a wall or a nonlinear term can renew the wave or
// hold it in place.
double speed_of_free_waves(const Grid& grid, const SemiDiscreteSystem& system, int axis) {
  if (system.scheme.conditions.has_walls(grid)) return 0;
  Monomial slope{};
  slope[axis] = 1;
  std::vector<double> speeds;
  for (int i = 0; i < std::ssize(system.rates); ++i) {
    const LinearSplit split(system.rates[i], i);
    if (!split.rest.empty() || !split.linear.contains(slope)) return 0;
    speeds.push_back(std::fabs(split.linear.at(slope).real()));
  }
  return std::ranges::min(speeds);
}

// A part of the tail, as a share of the fields' squared norm.
double share_of_norm(double part, const SpectralTail& tail, double largest_norm) {
  constexpr double kDecayed = 1e-4;  // a share of the norm below which rounding may fill the tail
  return largest_norm > 0 ? part / std::max(tail.norm, kDecayed * largest_norm) : 0;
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
    if (start.saved != nullptr) restore(domain, *start.saved, restart_state());
    if (!stage_.evolves()) return;
    if (start.saved == nullptr) require_finite_conditions();
    if (model_.method == Method::kSpectral) {
      spectral_.emplace(domain, stage_, system_);
    } else {
      halos_.emplace(domain, periodic_axes(stage_.boundaries),
                     ArrayType{problem.state_count().complex > 0, domain.precision()});
      stencil_.emplace(domain, system_, *halos_, problem.execution.max_fused_steps);
    }
    prepare_checks();
  }

  [[nodiscard]] Index step() const override { return control_->step(); }
  [[nodiscard]] double position() const override { return control_->position(); }
  [[nodiscard]] bool finished() const override { return control_->finished(); }
  [[nodiscard]] bool heeds_stops() const override { return true; }
  void plan_steps() override { control_->plan(); }
  void stop_at(double position) override { control_->stop_at(position); }
  void advance(Index steps) override { control_->advance(steps); }

  RestartState restart_state() override {
    return integrator_.restart_state(named_fields_).add(control_->restart_state());
  }

  // The state is always in one layout, because the rounding of sums depends on that.
  State state() override {
    for (Field* field : fields_) domain_.ensure_layout(*field, Layout::kPrimary);
    return {fields_};
  }

  DiagnosticsRow diagnose(State state) override {
    const Results results = columns_.run(state.bindings()).results();
    row_.clear();
    step_of_row_ = step();
    std::vector<std::string> broken;
    for (Index i = 0; i < problem_.fields(); ++i) {
      const std::string& name = problem_.unknowns[i].name;
      const double mean = results[kSum[i]] / static_cast<double>(stage_.grid.whole().points());
      if (!std::isfinite(mean)) broken.push_back(name);
      row_.insert({{name + "_min", results[kLeast[i]]},
                   {name + "_max", results[kMost[i]]},
                   {name + "_mean", mean}});
    }
    if (broken.empty()) return row_;
    throw NumericalError(
        fmt::format("{}: {} {} no longer finite at t = {:g}. Unless the solution itself blows up, "
                    "try a smaller dt{}",
                    stage_.origin, fmt::join(broken, ", "), broken.size() == 1 ? "is" : "are",
                    stage_.clock_at(position()).time, advice_on_walls(model_)));
  }

  std::vector<Finding> inspect(Numbers& memory) override {
    if (step_of_row_ != step()) diagnose(state());
    std::vector<Finding> findings;
    if (difference_tail_ || dealiased_tail_) inspect_tail(memory, findings);
    if (drift_) drift_->inspect(fields_, row_, stage_.clock_at(position()), memory, findings);
    return findings;
  }

  Interpolation interpolation() override {
    return cubic_interpolation(stage_.grid, system_.scheme.conditions, problem_.loads(index_));
  }

 private:
  void take(const FieldSet& u, const FieldSet& remainders, const Steps& steps, Index count) {
    if (stencil_) stencil_->advance(u, remainders, steps, count);
    if (spectral_) spectral_->advance(u, remainders, steps, count);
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
    if (const auto message = find_fault(domain_, faults, stage_.clock_at(0), stage_.grid.whole(),
                                        state().bindings()))
      throw InputError(*message);
  }

  // The grid does not matter to equations without derivatives, nor to those whose modes the
  // spectral method evolves each by itself. A draw at each point fills the tail on purpose.
  void prepare_checks() {
    const std::vector<Expr> rates = parts_of(model_.rates);
    if (stage_.checks[Check::kSpectralTail] && std::ranges::any_of(rates, has_other_operators) &&
        !draws_at_each_point(rates)) {
      if (halos_) difference_tail_.emplace(domain_, system_.scheme, system_.complex, *halos_);
      if (spectral_ && spectral_->scatters()) dealiased_tail_.emplace(domain_, system_.complex);
    }
    // A field whose rate is 0 may be a mask.
    must_end_smooth_ =
        stage_.starts_smooth &&
        std::ranges::none_of(model_.rates, [](const Formula& rate) { return rate.value.is(0); });
    drift_.emplace(problem_, index_, domain_, halos_ ? &*halos_ : nullptr);
  }

  // The tail of a deck's own equations counts less than a condensate's. A stencil's short waves
  // stay near the kink or the outflow that made them. The spectral method still evolves most of its
  // own correctly, unless the grid is so coarse that they are the first few harmonics.
  [[nodiscard]] double weight_of_tail() const {
    constexpr double kFewPoints = 24;
    if (stencil_) return 0.25;
    return std::clamp(kFewPoints / static_cast<double>(std::ranges::max(stage_.grid.points)), 0.2,
                      1.0);
  }

  void inspect_tail(Numbers& memory, std::vector<Finding>& findings) {
    const SpectralTail tail =
        difference_tail_
            ? difference_tail_->measure(fields_, stage_.clock_at(position()))
            : dealiased_tail_.value().measure(fields_, spectral_.value().spare_field());
    const std::optional<double> gain = tail_gain(tail, finished(), memory);
    if (!gain) return;
    if (finished() && must_end_smooth_) {
      findings.push_back(lasting_tail(tail, memory.at("largest_norm")));
      if (stencil_) inspect_lag(tail, memory.at("largest_norm"), findings);
    }
    if (stage_.checks.is_exceeded(Check::kSpectralTail, *gain) &&
        integrator_.is_unstable(control_->next())) {
      findings.push_back(unstable_step_finding(*gain, *control_));
      return;
    }
    findings.push_back(
        {Check::kSpectralTail, *gain * weight_of_tail(),
         fmt::format(
             "the grid does not resolve the fields along {0}: {1:.2g} of their squared norm "
             "has gone into its shortest waves. Use more points along {0}, unless the "
             "solution itself forms a shock or blows up",
             tail.worst_axis(), *gain)});
  }

  // A narrow start may spread until the grid resolves it. One that never does has gained no tail,
  // and is wrong all the same.
  static Finding lasting_tail(const SpectralTail& tail, double largest_norm) {
    constexpr double kWeight = 0.1;
    const double share = share_of_norm(tail.tail, tail, largest_norm);
    return {Check::kSpectralTail, kWeight * share,
            fmt::format("the grid does not resolve the fields along {0}: {1:.2g} of their squared "
                        "norm has stayed in its shortest waves. Use more points along {0}",
                        tail.worst_axis(), share)};
  }

  // Differences carry short waves too slowly. After n cells, a pulse's squared error is about
  // (n / 2)^2 times its tail, so the weight puts the default threshold at an error of 3 to 5%. It
  // is bounded because a wave can be no worse than out of phase: a tail that is too faint to make
  // an error of 0.1% passes. Only the end counts, as diffusion may yet remove the waves that lag.
  void inspect_lag(const SpectralTail& tail, double largest_norm,
                   std::vector<Finding>& findings) const {
    constexpr double kCellsOfUnitWeight = 3;
    constexpr double kMostWeight = 1000;
    const Grid& grid = stage_.grid;
    for (const int axis : axes_in(grid.long_axes())) {
      const double cells =
          speed_of_free_waves(grid, system_, axis) * stage_.duration / grid.spacing(axis);
      if (cells == 0) continue;
      const double weight = std::min(std::pow(cells / kCellsOfUnitWeight, 2), kMostWeight);
      const double share = share_of_norm(tail.along[axis], tail, largest_norm);
      findings.push_back(
          {Check::kSpectralTail, weight * share,
           fmt::format(
               "the grid is too coarse along {0} for so long a stage: {1:.2g} of the fields' "
               "squared norm lies in short waves, which differences carry too slowly, and "
               "they have travelled {2:.0f} cells. Use more points along {0}, or method = "
               "\"spectral\"",
               kAxisNames[axis], share, cells)});
    }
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
  std::optional<HaloExchange> halos_;
  std::optional<Rk4> stencil_;
  std::optional<Etdrk4> spectral_;

  GridKernel columns_;
  DiagnosticsRow row_;  // the last, which the checks share with the output
  Index step_of_row_ = -1;
  std::optional<DifferenceTail> difference_tail_;
  std::optional<DealiasedTail> dealiased_tail_;
  bool must_end_smooth_ = false;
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

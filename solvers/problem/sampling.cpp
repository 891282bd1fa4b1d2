#include "solvers/problem/sampling.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/formula/calculus.hpp"
#include "solvers/operators/series.hpp"
#include "solvers/problem/cut_cloud.hpp"
#include "solvers/problem/sampling_error.hpp"
#include "solvers/problem/spatial_parts.hpp"

namespace quench {
namespace {

// The least 2^n or 3 * 2^n that is at least `points`, which suits the transforms.
double round_points_up(double points) {
  const double power = std::exp2(std::ceil(std::log2(points)));
  return 0.75 * power >= points ? 0.75 * power : power;
}

// The share of a grid's wavenumbers that a method without dealiasing keeps.
constexpr double kWholeBand = 1;

Finding aliasing_finding(const SamplingError& error, const Grid& grid, int axis, double band) {
  constexpr double kMargin = 1.5;
  const double limit = band * std::numbers::pi / grid.spacing(axis);
  const double points =
      kMargin * std::max(error.wavenumber / limit, 1.0) * static_cast<double>(grid.points[axis]);
  return {
      Check::kSampling, error.aliased,
      fmt::format("the grid is too coarse along {0}: a share of {1:.2g} of this formula lies in "
                  "waves that {6}. Its wavenumber is about {2:.3g}, and {3} "
                  "points hold only those below {4:.3g}. Use at least {5:.0f} points along {0}",
                  kAxisNames[axis], error.aliased, error.wavenumber, grid.points[axis], limit,
                  round_points_up(points),
                  band == kWholeBand ? "the points alias" : "dealiasing removes")};
}

Finding weight_finding(const SamplingError& error, const LineTracer& tracer, int axis,
                       Sampled kind) {
  // Where the points begin to misweigh a cloud, they get its kinetic energy this much more wrong.
  constexpr double kKineticFactor = 10;
  const bool is_narrow_cloud =
      kind == Sampled::kWaveFunction && error.narrow_share > 0.5 && error.misweighed < 0.1;
  const double value = error.misweighed * (is_narrow_cloud ? kKineticFactor : 1);
  const Grid& grid = tracer.grid();
  const double spacing = grid.spacing(axis);
  std::vector<std::string> place;
  for (const int along : axes_in(tracer.axes())) {
    const double unit = std::pow(10, std::floor(std::log10(grid.spacing(along))));
    place.push_back(fmt::format("{} = {:g}", kAxisNames[along],
                                std::round(error.place[along] / unit) * unit + 0));
  }
  return {
      Check::kSampling, value,
      fmt::format("the grid is too coarse along {0}: near {1} this formula has a feature {2:.2g} "
                  "wide, and the points are {3:.3g} apart, so they get its {4} wrong by about "
                  "{5:.2g} of the whole. Use at least {6:.0f} points along {0}, or {7}",
                  kAxisNames[axis], fmt::join(place, ", "), error.width, spacing,
                  is_narrow_cloud ? "kinetic energy" : "weight", value,
                  round_points_up(error.cells_needed * grid.length(axis) / error.width),
                  error.has_edges ? "put its edges on the faces of cells" : "widen it")};
}

// Without a derivative each point evolves alone and exactly, and only sums over points can err.
bool couples_points(const Problem& problem) {
  if (problem.vanishes_beyond_box()) return true;  // a wave function has kinetic energy
  const auto has_operator = [](const Formula& rate) {
    return has_other_operators(rate.value.re + rate.value.im);
  };
  for (std::size_t index = 0; index < problem.stages.size(); ++index) {
    const Stage& stage = problem.stages[index];
    if (std::ranges::any_of(stage.operators_in_apply, has_other_operators) ||
        std::ranges::any_of(stage.operators_in_outputs, has_other_operators) ||
        std::ranges::any_of(problem.stage_model(index)->coefficients(), has_operator))
      return true;
  }
  return false;
}

// Judges formulas of position, and each only once on a grid.
class SamplingJudge {
 public:
  explicit SamplingJudge(const Problem& problem)
      : problem_(problem), carries_waves_(couples_points(problem)) {}

  double worst_in(std::size_t index) {
    stage_ = &problem_.stages[index];
    worst_ = 0;
    const std::unique_ptr<StageModel> model = problem_.stage_model(index);
    if (problem_.has_finite_volumes()) {
      for (const auto& [origin, finding] : model->unfollowed_formulas()) note(finding, origin);
      return worst_;
    }
    if (stage_->grid != grid_) known_.clear();
    grid_ = stage_->grid;
    // The start of a stage that relaxes is only a guess, so its detail does not matter.
    if (!stage_->relaxes()) {
      if (index == 0) {
        for (const Formula& start : problem_.initial_formulas())
          judge_state(start, Sampled::kWaveFunction);
      }
      for (const NamedFormula& change : stage_->apply) {
        judge_state(change.formula,
                    change.formula.value.uses().data ? Sampled::kFactor : Sampled::kWaveFunction);
      }
    }
    tunnelling_scale_ = model->tunnelling_scale();
    std::vector<Formula> coefficients = model->coefficients();
    std::ranges::copy(model->formulas_on_faces(), std::back_inserter(coefficients));
    judge_coefficients(coefficients, kWholeBand);
    judge_coefficients(model->dealiased_terms(), kDealiasedBand);
    return worst_;
  }

 private:
  // The most operations that the check spends, which take a second or two. Only a deck of very many
  // stages or huge formulas comes near it.
  static constexpr Index kMostWorkInDeck = 60'000'000;

  void judge_state(const Formula& state, Sampled as_wave) {
    const bool is_wave = state.value.complex || problem_.vanishes_beyond_box();
    judge(of_position_alone(state.value, stage_->clock_at(0)),
          is_wave ? as_wave : Sampled::kCoefficient, kWholeBand, state.origin);
  }

  void judge_coefficients(std::span<const Formula> coefficients, double band) {
    for (const auto& [value, origin] : coefficients) {
      judge_terms(value.re, band, origin);
      judge_terms(value.im, band, origin);
    }
  }

  void judge_terms(const Expr& coefficient, double band, const std::string& origin) {
    if ((coefficient.uses().axes == 0 && !coefficient.uses().integrals) || work_ > kMostWorkInDeck)
      return;
    for (const Expr& term : spatial_terms(coefficient)) {
      for (const double share : {0.0, 0.382, 1.0}) {
        const double elapsed = share * stage_->duration;
        if (work_ > kMostWorkInDeck) return;
        judge(of_position_alone(term, {stage_->start + elapsed, elapsed}), Sampled::kCoefficient,
              band, origin);
        if (!term.uses().scalars) break;
      }
    }
  }

  void judge(const Value& formula, Sampled kind, double band, const std::string& origin) {
    if (formula.uses().axes == 0 || work_ > kMostWorkInDeck) return;
    const Value merged(merge_(formula.re), merge_(formula.im));
    const auto [entry, is_new] = known_.try_emplace(
        {merged.re.identity(), merged.im.identity(), kind, band}, Finding{Check::kSampling, 0, ""});
    Finding& finding = entry->second;
    if (is_new) finding = measure(merged, kind, band);
    note(finding, origin);
  }

  void note(const Finding& finding, const std::string& origin) {
    if (stage_->checks.is_exceeded(Check::kSampling, finding.value)) {
      const bool is_first = stage_ == problem_.stages.data();
      throw InputError(stage_->checks.message(
          is_first ? origin : fmt::format("{}, in {}", origin, stage_->origin), finding));
    }
    worst_ = std::max(worst_, finding.value);
  }

  Finding measure(const Value& formula, Sampled kind, double band) {
    constexpr Index kPreparation = 200;  // in operations, for each of the formula's
    LineTracer tracer(formula, grid_);
    Finding worst{Check::kSampling, 0, ""};
    for (const int axis : axes_in(tracer.axes())) {
      SamplingError error = sampling_error(tracer, axis, kind, tunnelling_scale_, band);
      if (!carries_waves_) error.aliased = 0;
      // The crests of an aliased wave are misweighed too, but the wave is the cause.
      const bool is_wave = error.aliased > 0.25 || error.aliased >= error.misweighed;
      Finding finding = is_wave ? aliasing_finding(error, grid_, axis, band)
                                : weight_finding(error, tracer, axis, kind);
      if (finding.value > worst.value) worst = std::move(finding);
    }
    work_ += tracer.work() + kPreparation * tracer.size();
    return worst;
  }

  const Problem& problem_;
  bool carries_waves_;
  const Stage* stage_ = nullptr;
  Grid grid_;
  double tunnelling_scale_ = 0;
  double worst_ = 0;
  Index work_ = 0;
  Rewriter merge_ = formula::merger();
  std::map<std::tuple<const void*, const void*, Sampled, double>, Finding> known_;
};

void require_cloud_in_box(const Formula& psi, const Stage& stage) {
  const Value formula = of_position_alone(psi.value, stage.clock_at(0));
  if (formula.uses().axes == 0) return;
  LineTracer tracer(formula, stage.grid);
  for (const int axis : axes_in(tracer.axes() & stage.periodic_by_default)) {
    // Tails that are cut alike on both sides join without a jump, as a gas that fills the box does.
    constexpr double kLeniencyIfAlike = 30;
    const auto [share, one_sided, extent] = cut_cloud(tracer, axis);
    if (!stage.checks.is_exceeded(Check::kEdge, std::max(one_sided, share / kLeniencyIfAlike)))
      continue;
    throw InputError(stage.checks.message(
        psi.origin,
        {Check::kEdge, share,
         fmt::format(
             "the box is too small along {0}: it cuts off a share of {1:.2g} of this cloud. "
             "Widen it to about {0} = [{2:.3g}, {3:.3g}], or set boundary.{0} = "
             "\"periodic\" if the cut is meant",
             kAxisNames[axis], share, extent.lower, extent.upper)}));
  }
}

// Apart from draws, only the volume of an uneven cell goes by the point's index.
bool has_draws(const Value& value, const Grid& grid) {
  Rewriter merge = formula::merger();
  const Expr volume = merge(grid.relative_volume());
  Rewriter without_volume([&](const Expr& node) {
    return node.identity() == volume.identity() ? std::optional<Expr>(1) : std::nullopt;
  });
  return depends_on(without_volume(merge(value.re + value.im)),
                    [](const Expr& leaf) { return leaf.op() == Op::kIndex; });
}

}  // namespace

std::vector<Redraw> redraws_of(const Problem& problem) {
  std::vector<Redraw> found;
  const auto has_first_grid = [&](const Stage& stage) { return stage.grid == problem.grid(); };
  if (std::ranges::all_of(problem.stages, has_first_grid)) return found;
  const Grid* last = nullptr;  // of the last stage that drew
  for (std::size_t index = 0; index < problem.stages.size(); ++index) {
    const Stage& stage = problem.stages[index];
    const bool is_new = last != nullptr && *last != stage.grid;
    for (const auto& [value, origin] : problem.stage_model(index)->coefficients()) {
      if (!has_draws(value, stage.grid)) continue;
      last = &stage.grid;
      if (!is_new) continue;
      found.push_back(
          {index, origin,
           fmt::format("draws at each grid point, so all its values change on the "
                       "grid of {}. To keep them, read it from a file, or keep the grid",
                       stage.origin)});
    }
  }
  return found;
}

SamplingValues check_sampling(const Problem& problem) {
  std::vector<std::optional<double>> worst(problem.stages.size());
  SamplingJudge judge(problem);
  for (std::size_t index = 0; index < worst.size(); ++index) {
    if (problem.stages[index].checks[Check::kSampling]) worst[index] = judge.worst_in(index);
  }
  for (const auto& [index, origin, diagnosis] : redraws_of(problem)) {
    const Checks& checks = problem.stages[index].checks;
    if (checks.is_exceeded(Check::kSampling, 1))
      throw InputError(checks.message(origin, {Check::kSampling, 1, "it " + diagnosis}));
  }
  const Stage& first = problem.stages.front();
  if (problem.vanishes_beyond_box() && !first.relaxes() && first.checks[Check::kEdge]) {
    for (const Formula& psi : problem.initial_formulas()) require_cloud_in_box(psi, first);
  }
  return worst;
}

}  // namespace quench

#include "solvers/equations/tail_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "solvers/stage/formula_range.hpp"

namespace quench::equations {
namespace {

// The speed along `axis` of the slowest field, or 0 unless every Fourier mode evolves by itself.
// Only then must a wave's lag add up: a source, a wall or a nonlinear term can renew the wave or
// hold it in place.
Expr speed_of_free_waves(const Grid& grid, const SemiDiscreteSystem& system, int axis) {
  if (system.scheme.conditions.has_walls(grid)) return 0;
  Monomial slope{};
  slope.powers[axis] = 1;
  Expr slowest = std::numeric_limits<double>::max();
  for (int i = 0; i < std::ssize(system.rates); ++i) {
    const LinearSplit split(system.rates[i], i, grid.dimensions);
    if (!split.rest.empty() || !split.linear.contains(slope)) return 0;
    slowest = min(slowest, abs(Value(split.linear.at(slope).value().re)));
  }
  return slowest;
}

// A part of the tail, as a share of the fields' squared norm.
double share_of_norm(double part, const SpectralTail& tail, double largest_norm) {
  constexpr double kDecayed = 1e-4;  // a share of the norm below which rounding may fill the tail
  return largest_norm > 0 ? part / std::max(tail.norm, kDecayed * largest_norm) : 0;
}

// A narrow start may spread until the grid resolves it. One that never does has gained no tail,
// and is wrong all the same.
Finding lasting_tail(const SpectralTail& tail, double largest_norm) {
  constexpr double kWeight = 0.1;
  const double share = share_of_norm(tail.tail, tail, largest_norm);
  return {Check::kSpectralTail, kWeight * share,
          fmt::format("the grid does not resolve the fields along {0}: {1:.2g} of their squared "
                      "norm has stayed in its shortest waves. Use more points along {0}",
                      tail.worst_axis(), share)};
}

}  // namespace

// The grid does not matter to equations without derivatives, nor to those whose modes the spectral
// method evolves each by itself. A draw at each point fills the tail on purpose. A field whose rate
// is 0 may be a mask, so it need not end smooth.
TailCheck::TailCheck(const Inputs& inputs, const Model& model)
    : stage_(inputs.stage),
      system_(inputs.system),
      integrator_(inputs.integrator),
      control_(inputs.control),
      must_end_smooth_(
          stage_.starts_smooth &&
          std::ranges::none_of(model.rates, [](const Formula& rate) { return rate.value.is(0); })) {
  const std::vector<Expr> rates = parts_of(model.rates);
  if (!stage_.checks[Check::kSpectralTail] || std::ranges::none_of(rates, has_other_operators) ||
      draws_at_each_point(rates))
    return;
  if (inputs.halos != nullptr) {
    on_stencil_.emplace(inputs.domain, system_.scheme, system_.complex, *inputs.halos);
  } else if (SpectralResolution::is_needed(stage_.grid, system_)) {
    in_series_.emplace(inputs.domain, stage_, system_, *inputs.spectral);
  }
}

void TailCheck::inspect(const State& state, std::span<Numbers> memories,
                        std::span<std::vector<Finding>> findings) {
  const Clock clock = control_.next().clock();
  unstable_.clear();
  if (on_stencil_) {
    const ByMember<SpectralTail> tails = on_stencil_->measure(state.fields, clock);
    for (Index member = 0; member < std::ssize(tails); ++member)
      inspect_tail(member, tails[member], memories[member], findings[member]);
  } else if (in_series_) {
    const auto found = in_series_->measure({state.bindings(), clock});
    for (Index member = 0; member < std::ssize(found); ++member)
      inspect_series(member, found[member], memories[member], findings[member]);
  }
}

// The tail of a deck's own equations counts less than a condensate's. A stencil's short waves
// stay near the kink or the outflow that made them. The spectral method still evolves most of its
// own correctly, unless the grid is so coarse that they are the first few harmonics, or a
// reaction that is not dealiased folds them back, which pins a front to the points.
double TailCheck::weight_of_tail() const {
  constexpr double kFewPoints = 24;
  if (on_stencil_) return 0.25;
  return std::clamp(kFewPoints / static_cast<double>(std::ranges::max(stage_.grid.points)),
                    in_series_.value().is_dealiased() ? 0.2 : 0.5, 1.0);
}

// A rough start loses its shortest waves on purpose, and a smooth one should have none to lose.
void TailCheck::inspect_series(Index member, const SpectralResolution::Measured& found,
                               Numbers& memory, std::vector<Finding>& findings) {
  constexpr double kWeight = 0.1;
  const auto note = [&](double lost, double kept, const char* what) {
    const double share = lost > 0 ? lost / (lost + kept) : 0;
    findings.push_back(
        {Check::kSpectralTail, kWeight * share,
         fmt::format("the grid does not resolve {}: {:.2g} of the fields' squared norm belongs to "
                     "waves that are too short for the rates' terms. Use more points",
                     what, share)});
  };
  inspect_tail(member, found.tail, memory, findings);
  if (control_.step() == 0 && stage_.starts_smooth)
    note(found.lost_of_fields, found.tail.norm, "the start");
  double& of_sources = memory["lost_of_sources"];
  of_sources = std::max(of_sources, found.lost_of_sources);
  if (control_.finished()) note(of_sources, memory.at("largest_norm"), "the sources");
}

void TailCheck::inspect_tail(Index member, const SpectralTail& tail, Numbers& memory,
                             std::vector<Finding>& findings) {
  const std::optional<double> gain = tail_gain(tail, control_.finished(), memory);
  if (!gain) return;
  if (control_.finished() && must_end_smooth_) {
    findings.push_back(lasting_tail(tail, memory.at("largest_norm")));
    if (on_stencil_) inspect_lag(member, tail, memory.at("largest_norm"), findings);
  }
  const bool is_exceeded = stage_.checks.is_exceeded(Check::kSpectralTail, *gain);
  if (is_exceeded && unstable_.empty()) unstable_ = integrator_.are_unstable(control_.next());
  if (is_exceeded && unstable_[member]) {
    findings.push_back(unstable_step_finding(*gain, control_));
    return;
  }
  findings.push_back(
      {Check::kSpectralTail, *gain * weight_of_tail(),
       fmt::format("the grid does not resolve the fields along {0}: {1:.2g} of their squared norm "
                   "has gone into its shortest waves. Use more points along {0}, unless the "
                   "solution itself forms a shock or blows up",
                   tail.worst_axis(), *gain)});
}

// Differences carry short waves too slowly. After n cells, a pulse's squared error is about
// (n / 2)^2 times its tail, so the weight puts the default threshold at an error of 3 to 5%. It
// is bounded because a wave can be no worse than out of phase: a tail that is too faint to make
// an error of 0.1% passes. Only the end counts, as diffusion may yet remove the waves that lag.
void TailCheck::inspect_lag(Index member, const SpectralTail& tail, double largest_norm,
                            std::vector<Finding>& findings) {
  constexpr double kCellsOfUnitWeight = 3;
  constexpr double kMostWeight = 1000;
  const Grid& grid = stage_.grid;
  for (const int axis : axes_in(grid.long_axes())) {
    if (!speeds_.contains(axis)) speeds_[axis] = speed_of_free_waves(grid, system_, axis);
    const double cells = number_in(speeds_[axis], member) * stage_.duration / grid.spacing(axis);
    if (cells == 0) continue;
    const double weight = std::min(std::pow(cells / kCellsOfUnitWeight, 2), kMostWeight);
    const double share = share_of_norm(tail.along[axis], tail, largest_norm);
    findings.push_back(
        {Check::kSpectralTail, weight * share,
         fmt::format("the grid is too coarse along {0} for so long a stage: {1:.2g} of the fields' "
                     "squared norm lies in short waves, which differences carry too slowly, and "
                     "they have travelled {2:.0f} cells. Use more points along {0}, or method = "
                     "\"spectral\"",
                     kAxisNames[axis], share, cells)});
  }
}

}  // namespace quench::equations

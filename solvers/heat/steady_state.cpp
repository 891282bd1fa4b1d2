#include "solvers/heat/steady_state.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/formula/calculus.hpp"
#include "solvers/errors.hpp"

namespace quench::heat {

using formula::Expr;

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

enum AssemblySlot : std::uint8_t {
  kConductances = 1,
  kAnchor = kConductances + kAxes,
  kPower = kAnchor + 1
};
enum UpdateSlot : std::uint8_t { kCorrection = 1, kLastCorrection };

enum AssemblyTotal : std::uint8_t { kUnknowns, kSquares, kHighest, kAnchors, kLooseEnds };
enum ComparisonTotal : std::uint8_t { kLargest, kAgreement, kLastTimesChange, kChangeSquared };

}  // namespace

SteadyState::SteadyState(Body& body, const Onset& onset)
    : BodyStepper(body),
      is_linear_(is_affine(body.balance().power, Balance::reads_state) &&
                 !uses(body.model().source.value.re, kTemperature)),
      assembly_(body.prepare(describe_assembly())),
      comparison_(body.prepare(describe_comparison())),
      update_(body.prepare(describe_update())),
      solver_(body.domain(), body.halos()),
      start_(body.domain().make_field()),
      last_correction_(body.domain().make_field()),
      iteration_(onset.step) {
  solver_.equations().clear(last_correction_);
  if (recalls(onset)) {
    solver_.resume();
    return;
  }
  copy(start_, body.u());
  begin_round();
}

Memory SteadyState::memory() {
  return body()
      .memory()
      .add(solver_.memory())
      .add({{{"start", &start_}, {"last_correction", &last_correction_}},
            {{"residual", &residual_},
             {"first_size", &first_size_},
             {"size", &size_},
             {"hottest", &hottest_},
             {"round_goal", &round_goal_},
             {"round_iterations", &round_iterations_},
             {"relaxation", &relaxation_},
             {"radius", &radius_},
             {"last_move", &last_move_},
             {"nudge", &nudge_},
             {"bisecting", &bisecting_},
             {"was_nudged", &was_nudged_},
             {"best_residual", &best_residual_},
             {"fewest_floating", &fewest_floating_},
             {"rounds_without_progress", &rounds_without_progress_}}});
}

void SteadyState::copy(Field& to, const Field& from) {
  const Domain& domain = body().domain();
  domain.backend().copy(to.memory.get(), from.memory.get(),
                        domain.box(Layout::kHome).bytes({false, domain.precision()}));
  to.fresh_halo = 0;
}

StencilSpec SteadyState::describe_assembly() const {
  const Balance& balance = body().balance();
  const Expr temperature = balance.temperature + balance.reference;
  // Radiation from near absolute zero holds so weakly that the correction would overflow.
  const double spacing = body().domain().grid().spacing(0);
  const double faintest =
      is_linear_ ? 0 : std::pow(8 * epsilon(body().domain().precision()), 2) / (spacing * spacing);
  const Expr anchor =
      select(less(balance.anchor, faintest * balance.conductivity[0]), 0, balance.anchor);
  StencilSpec spec{body().domain().pointwise()};
  for (int axis = 0; axis < kAxes; ++axis) {
    spec.map.outputs.push_back({kConductances + axis, max(balance.conductance[axis], 0)});
  }
  spec.map.outputs.insert(spec.map.outputs.end(), {{kAnchor, anchor}, {kPower, balance.power}});
  // If anything is anchored, and so is every cell beside a broken face, then no region floats.
  spec.map.reductions = {{Fold::kSum, 1},
                         {Fold::kSum, max(square(temperature), square(balance.temperature))},
                         {Fold::kMax, abs(temperature - body().model().absolute_zero)},
                         {Fold::kSum, anchor},
                         {Fold::kSum, balance.broken_faces * equal(anchor, 0)}};
  spec.map.reductions = within(balance.inside, spec.map.reductions);
  return spec;
}

StencilSpec SteadyState::describe_comparison() const {
  const Expr correction = Level::load(kCorrection);
  const Expr last = Level::load(kLastCorrection);
  StencilSpec spec{body().domain().pointwise()};
  spec.map.reductions = {{Fold::kMax, abs(correction)},
                         {Fold::kSum, last * correction},
                         {Fold::kSum, last * (correction - last)},
                         {Fold::kSum, square(correction - last)}};
  return spec;
}

StencilSpec SteadyState::describe_update() const {
  const Balance& balance = body().balance();
  const Expr correction = Level::load(kCorrection);
  const Expr corrected = fma(Expr::scalar(0), correction, balance.temperature);
  StencilSpec spec{body().domain().pointwise()};
  spec.map.outputs = {{kState, balance.enthalpy.encode(corrected, balance.liquid_fraction)},
                      {kLastCorrection, correction}};
  return spec;
}

std::vector<double> SteadyState::assemble() {
  Level& level = solver_.equations();
  return assembly_
      .run(body().slots({&level.field(0), &level.field(1), &level.field(2),
                         &level.field(Level::kAnchor), &level.field(Level::kRhs)}),
           clock())
      .totals();
}

// What the search came to means nothing, so the state goes back to the start.
void SteadyState::give_up(const std::string& why) {
  failure_ = "there is no steady state: " + why;
  copy(body().u(), start_);
  residual_ = 1;
  finished_ = true;
}

// A region that is out of balance moves further each round, until it turns back.
FloatingRegions::Survey SteadyState::settle_floating_regions(double last_nudge) {
  constexpr double kNudgeRange = 1e12;
  const auto next_nudge = [&](double direction) {
    bisecting_ = last_nudge != 0 && (bisecting_ || direction * last_nudge < 0);
    const double distance =
        bisecting_ ? std::fabs(last_nudge) / 2 : std::max(2 * std::fabs(last_nudge), 1.0);
    nudge_ = std::copysign(distance, direction);
    return is_linear_ ? 0 : distance;
  };
  if (!floating_) floating_.emplace(body(), solver_.equations(), start_);
  const FloatingRegions::Survey survey = floating_->settle(!is_linear_, next_nudge, !was_nudged_);
  if (!survey.gains_heat) return survey;
  was_nudged_ = true;
  residual_ = 1;
  finished_ = iteration_ >= stage().max_iterations;
  if (is_linear_ || std::fabs(nudge_) > kNudgeRange || std::fabs(nudge_) < 1 / kNudgeRange) {
    give_up(
        "heat keeps entering or leaving a region that no temperature, convection or radiation "
        "holds");
  }
  return survey;
}

void SteadyState::begin_round() {
  std::vector<double> totals = assemble();
  FloatingRegions::Survey survey;
  const double last_nudge = std::exchange(nudge_, 0);
  if (totals[kAnchors] == 0 || totals[kLooseEnds] > 0) {
    survey = settle_floating_regions(last_nudge);
    if (survey.gains_heat) return;
    if (survey.count > 0) {
      totals = assemble();
      floating_->pin();
    }
  }
  solver_.start();
  if (!std::isfinite(solver_.error() + totals[kSquares])) {
    give_up("the search ran away. Look for a source that grows with T faster than heat can leave");
    return;
  }

  // A state that tends to 0 has no size of its own to be measured against.
  constexpr double kLeastShareOfFirstSize = 1e-6;
  if (iteration_ == 0) first_size_ = std::sqrt(totals[kSquares]);
  size_ = std::max({std::sqrt(totals[kSquares]), solver_.error(),
                    kLeastShareOfFirstSize * first_size_, std::numeric_limits<double>::min()});
  hottest_ = totals[kHighest];
  residual_ =
      std::max(solver_.error(), survey.largest_shift * std::sqrt(totals[kUnknowns])) / size_;
  const double reachable = is_linear_ ? 100 * epsilon(body().domain().precision()) : 0.03;
  round_goal_ = std::max(stage().tolerance / 4, reachable * solver_.error() / size_);
  round_iterations_ = 0;
  finished_ = residual_ <= stage().tolerance || iteration_ >= stage().max_iterations;
  if (!finished_) note_progress(survey.count);
}

void SteadyState::note_progress(double floating_regions) {
  constexpr double kImprovement = 0.98;
  constexpr double kFarFromSolved = 0.1;
  ++rounds_without_progress_;
  if (residual_ < kImprovement * best_residual_) {
    best_residual_ = residual_;
    rounds_without_progress_ = 0;
  }
  // Heat that spreads into cells that did not conduct gains one of them a round.
  if (floating_regions < fewest_floating_) {
    fewest_floating_ = floating_regions;
    best_residual_ = residual_;
    rounds_without_progress_ = 0;
  }
  if (rounds_without_progress_ < (is_linear_ ? 4 : 50)) return;
  finished_ = true;
  if (!is_linear_ && residual_ > kFarFromSolved) {
    give_up(
        "the search does not settle. Look for a source that grows with T faster than heat can "
        "leave");
  }
}

// Aitken's, from the last two corrections: it damps those that swing and stretches those that
// creep. No round may more than treble the temperature, and one that turns back may go only half as
// far as the last, which bisects where a law saturates and the slopes tell nothing.
double SteadyState::relaxation() {
  if (is_linear_) return 1;
  const std::vector<double> totals =
      comparison_.run(body().slots({&solver_.answer(), &last_correction_}), {}).totals();
  const double estimate = -relaxation_ * totals[kLastTimesChange] / totals[kChangeSquared];
  const double wanted = estimate > 0 ? std::clamp(estimate, 0.05, 4.0) : 1;
  constexpr double kRegrowth = 1.3;
  radius_ = totals[kAgreement] < 0 ? last_move_ / 2 : kRegrowth * radius_;
  const double allowed = std::min(radius_, 2 * std::max(hottest_, 1.0)) / totals[kLargest];
  relaxation_ = wanted <= allowed ? wanted : 0;
  last_move_ = std::min(wanted, allowed) * totals[kLargest];
  if (wanted <= allowed) radius_ = kInfinity;
  return std::min(wanted, allowed);
}

void SteadyState::end_round() {
  update_.run(body().slots({&solver_.answer(), &last_correction_}), std::array{relaxation()});
}

void SteadyState::advance(Index steps) {
  constexpr int kLongestRound = 500;
  for (; steps > 0 && !finished_; --steps) {
    ++iteration_;
    if (nudge_ == 0) {
      solver_.iterate();
      residual_ = solver_.error() / size_;
      const bool goes_on =
          ++round_iterations_ < kLongestRound && iteration_ < stage().max_iterations;
      if (residual_ > round_goal_ && goes_on) continue;
      end_round();
    }
    begin_round();
  }
}

Row SteadyState::measure() {
  Row row = body().diagnose(clock(), finished_);
  row[kResidualColumn] = residual_;
  return row;
}

void SteadyState::conclude(const Row& /*last*/) const {
  if (!failure_.empty()) throw NumericalError(stage().origin + ": " + failure_);
  if (residual_ <= stage().tolerance) return;
  throw NumericalError(fmt::format(
      "{}: the steady state did not converge: the residual is {:.2g} after {} iterations, above "
      "the tolerance of {:g}. {}",
      stage().origin, residual_, iteration_, stage().tolerance,
      iteration_ >= stage().max_iterations
          ? "Raise max_iterations"
          : "It has stalled; loosen the tolerance, or evolve towards the steady state first"));
}

}  // namespace quench::heat

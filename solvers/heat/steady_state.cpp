#include "solvers/heat/steady_state.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/formula/calculus.hpp"
#include "solvers/base/errors.hpp"

namespace quench::heat {

using formula::Expr;

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

constexpr ArrayArg kPower = ArrayArg::field("power", kReal);
constexpr ArrayArg kCorrection = ArrayArg::field("correction", kReal);
constexpr ArrayArg kLastCorrection = ArrayArg::field("last_correction", kReal);
constexpr ScalarArg kRelaxation{"relaxation"};

// The results of the assembly.
constexpr ResultName kUnknowns{"unknowns"};
constexpr ResultName kSquares{"squares"};
constexpr ResultName kHighest{"highest"};
constexpr ResultName kSinkSlopes{"sink_slopes"};
constexpr ResultName kLooseEnds{"loose_ends"};

// The results of comparing a correction with the last one.
constexpr ResultName kLargest{"largest"};
constexpr ResultName kAgreement{"agreement"};
constexpr ResultName kLastTimesChange{"last_times_change"};
constexpr ResultName kChangeSquared{"change_squared"};

}  // namespace

SteadyState::SteadyState(StageContext& context, const StartPoint& start_point)
    : HeatStepper(context),
      is_linear_(is_affine(context.balance().power, FiniteVolumeBalance::reads_state) &&
                 !uses(context.model().source.value.re, kTemperature)),
      assembly_(context.prepare(describe_assembly())),
      comparison_(context.prepare(describe_comparison())),
      update_(context.prepare(describe_update())),
      space_(context.domain()),
      matrix_(context.domain(), space_, context.halos()),
      multigrid_(context.domain(), space_, context.halos(), matrix_),
      solver_(space_, matrix_, multigrid_),
      start_(context.domain().make_field(kReal)),
      last_correction_(space_.make_vector()),
      iteration_(start_point.step) {
  if (restores(start_point)) {
    multigrid_.coarsen();
    return;
  }
  copy(start_, context.u());
  begin_outer_iteration();
}

RestartState SteadyState::restart_state() {
  return context()
      .restart_state()
      .add(solver_.restart_state())
      .add({{{"conductance_x", &matrix_.conductance(0)},
             {"conductance_y", &matrix_.conductance(1)},
             {"conductance_z", &matrix_.conductance(2)},
             {"anchor", &matrix_.sink_slope()},
             {"start", &start_},
             {"last_correction", &last_correction_}},
            {{"residual", &residual_},
             {"first_size", &first_size_},
             {"size", &size_},
             {"hottest", &hottest_},
             {"round_goal", &inner_goal_},
             {"round_iterations", &inner_iterations_},
             {"relaxation", &relaxation_},
             {"radius", &radius_},
             {"last_move", &last_move_},
             {"nudge", &shift_},
             {"bisecting", &bisecting_},
             {"was_nudged", &was_shifted_},
             {"best_residual", &best_residual_},
             {"fewest_floating", &fewest_floating_},
             {"rounds_without_progress", &outer_iterations_without_progress_}}});
}

void SteadyState::copy(Field& to, const Field& from) {
  const Domain& domain = context().domain();
  to.view_for_writing();
  domain.backend().copy(to.memory(), from.memory(), domain.box().bytes(from.type()));
}

StencilKernelSpec SteadyState::describe_assembly() const {
  const FiniteVolumeBalance& balance = context().balance();
  const Expr temperature = balance.temperature + balance.reference;
  // Radiation from near absolute zero holds so weakly that the correction would overflow.
  const double spacing = context().domain().grid().spacing(0);
  const double faintest =
      is_linear_ ? 0
                 : std::pow(8 * epsilon(context().domain().precision()), 2) / (spacing * spacing);
  const Expr sink_slope =
      select(less(balance.sink_slope, faintest * balance.conductivity[0]), 0, balance.sink_slope);
  KernelSpec spec{"steady_assemble"};
  for (int axis = 0; axis < kAxes; ++axis)
    spec.outputs.push_back(
        {MultigridLevel::kConductances[axis], max(balance.conductance[axis], 0)});
  spec.outputs.insert(spec.outputs.end(),
                      {{MultigridLevel::kSinkSlope, sink_slope}, {kPower, balance.power}});
  // No region floats if some cell has a sink slope, and so has every cell beside a broken face.
  spec.reductions = within(balance.inside,
                           {sum_of(kUnknowns, 1),
                            sum_of(kSquares, max(square(temperature), square(balance.temperature))),
                            max_of(kHighest, abs(temperature - context().model().absolute_zero)),
                            sum_of(kSinkSlopes, sink_slope),
                            sum_of(kLooseEnds, balance.broken_faces * equal(sink_slope, 0))});
  return {spec};
}

StencilKernelSpec SteadyState::describe_comparison() {
  const Expr correction = kCorrection.re();
  const Expr last = kLastCorrection.re();
  return {{"steady_compare",
           {},
           {max_of(kLargest, abs(correction)), sum_of(kAgreement, last * correction),
            sum_of(kLastTimesChange, last * (correction - last)),
            sum_of(kChangeSquared, square(correction - last))}}};
}

StencilKernelSpec SteadyState::describe_update() const {
  const FiniteVolumeBalance& balance = context().balance();
  const Expr corrected = fma(kRelaxation, kCorrection.re(), balance.temperature);
  return {{"steady_update",
           {{kU, balance.enthalpy.encode(corrected, balance.liquid_fraction)},
            {kLastCorrection, kCorrection.re()}}}};
}

Results SteadyState::assemble() {
  return assembly_.run(context().bindings({matrix_.matrix(), {kPower, solver_.rhs()}, clock()}))
      .results();
}

// What the search came to means nothing, so the state goes back to the start.
void SteadyState::give_up(const std::string& why) {
  failure_ = "there is no steady state: " + why;
  copy(context().u(), start_);
  residual_ = 1;
  finished_ = true;
}

// A region that is out of balance moves further each round, until it turns back.
FloatingRegions::Survey SteadyState::settle_floating_regions(double last_shift) {
  constexpr double kShiftRange = 1e12;
  const auto next_shift = [&](double direction) {
    bisecting_ = last_shift != 0 && (bisecting_ || direction * last_shift < 0);
    const double distance =
        bisecting_ ? std::fabs(last_shift) / 2 : std::max(2 * std::fabs(last_shift), 1.0);
    shift_ = std::copysign(distance, direction);
    return is_linear_ ? 0 : distance;
  };
  if (!floating_) floating_.emplace(context(), matrix_, solver_.work(), start_);
  const FloatingRegions::Survey survey = floating_->settle(!is_linear_, next_shift, !was_shifted_);
  if (!survey.gains_heat) return survey;
  was_shifted_ = true;
  residual_ = 1;
  finished_ = iteration_ >= solve_.max_iterations;
  if (is_linear_ || std::fabs(shift_) > kShiftRange || std::fabs(shift_) < 1 / kShiftRange) {
    give_up(
        "heat keeps entering or leaving a region that no temperature, convection or radiation "
        "holds");
  }
  return survey;
}

void SteadyState::begin_outer_iteration() {
  Results results = assemble();
  FloatingRegions::Survey survey;
  const double last_shift = std::exchange(shift_, 0);
  if (results[kSinkSlopes] == 0 || results[kLooseEnds] > 0) {
    survey = settle_floating_regions(last_shift);
    if (survey.gains_heat) return;
    if (survey.count > 0) {
      results = assemble();
      floating_->pin();
    }
  }
  multigrid_.coarsen();
  solver_.start();
  if (!std::isfinite(solver_.error() + results[kSquares])) {
    give_up("the search ran away. Look for a source that grows with T faster than heat can leave");
    return;
  }

  // A state that tends to 0 has no size of its own to be measured against.
  constexpr double kLeastShareOfFirstSize = 1e-6;
  if (iteration_ == 0) first_size_ = std::sqrt(results[kSquares]);
  size_ = std::max({std::sqrt(results[kSquares]), solver_.error(),
                    kLeastShareOfFirstSize * first_size_, std::numeric_limits<double>::min()});
  hottest_ = results[kHighest];
  residual_ =
      std::max(solver_.error(), survey.largest_shift * std::sqrt(results[kUnknowns])) / size_;
  const double reachable = is_linear_ ? 100 * epsilon(context().domain().precision()) : 0.03;
  inner_goal_ = std::max(solve_.tolerance / 4, reachable * solver_.error() / size_);
  inner_iterations_ = 0;
  finished_ = residual_ <= solve_.tolerance || iteration_ >= solve_.max_iterations;
  if (!finished_) note_progress(survey.count);
}

void SteadyState::note_progress(double floating_regions) {
  constexpr double kImprovement = 0.98;
  constexpr double kFarFromSolved = 0.1;
  ++outer_iterations_without_progress_;
  if (residual_ < kImprovement * best_residual_) {
    best_residual_ = residual_;
    outer_iterations_without_progress_ = 0;
  }
  // Heat that spreads into cells that did not conduct gains one of them a round.
  if (floating_regions < fewest_floating_) {
    fewest_floating_ = floating_regions;
    best_residual_ = residual_;
    outer_iterations_without_progress_ = 0;
  }
  if (outer_iterations_without_progress_ < (is_linear_ ? 4 : 50)) return;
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
  const Results results =
      comparison_.run({{kCorrection, solver_.answer()}, {kLastCorrection, last_correction_}})
          .results();
  const double estimate = -relaxation_ * results[kLastTimesChange] / results[kChangeSquared];
  const double wanted = estimate > 0 ? std::clamp(estimate, 0.05, 4.0) : 1;
  constexpr double kRegrowth = 1.3;
  radius_ = results[kAgreement] < 0 ? last_move_ / 2 : kRegrowth * radius_;
  const double allowed = std::min(radius_, 2 * std::max(hottest_, 1.0)) / results[kLargest];
  relaxation_ = wanted <= allowed ? wanted : 0;
  last_move_ = std::min(wanted, allowed) * results[kLargest];
  if (wanted <= allowed) radius_ = kInfinity;
  return std::min(wanted, allowed);
}

void SteadyState::end_outer_iteration() {
  update_.run(context().bindings({{kCorrection, solver_.answer()},
                                  {kLastCorrection, last_correction_},
                                  {kRelaxation, relaxation()}}));
}

void SteadyState::advance(Index steps) {
  constexpr int kMostInnerIterations = 500;
  for (; steps > 0 && !finished_; --steps) {
    ++iteration_;
    if (shift_ == 0) {
      solver_.iterate();
      residual_ = solver_.error() / size_;
      const bool goes_on =
          ++inner_iterations_ < kMostInnerIterations && iteration_ < solve_.max_iterations;
      if (residual_ > inner_goal_ && goes_on) continue;
      end_outer_iteration();
    }
    begin_outer_iteration();
  }
}

DiagnosticsRow SteadyState::measure() {
  DiagnosticsRow row = context().diagnose(clock(), finished_);
  row[kResidualColumn] = residual_;
  return row;
}

void SteadyState::conclude(const DiagnosticsRow& /*last*/) const {
  if (!failure_.empty()) throw NumericalError(stage().origin + ": " + failure_);
  if (residual_ <= solve_.tolerance) return;
  throw NumericalError(fmt::format(
      "{}: the steady state did not converge: the residual is {:.2g} after {} iterations, above "
      "the tolerance of {:g}. {}",
      stage().origin, residual_, iteration_, solve_.tolerance,
      iteration_ >= solve_.max_iterations
          ? "Raise max_iterations"
          : "It has stalled; loosen the tolerance, or evolve towards the steady state first"));
}

}  // namespace quench::heat

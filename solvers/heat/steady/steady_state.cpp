// The steady solve, which brings the balance's power to 0. Each outer iteration freezes the
// conductances (Picard), takes the slopes of boundaries and sinks into the Jacobian (Newton), and
// solves for a correction by conjugate gradients with a multigrid preconditioner. The iterations
// that a deck counts are the inner ones, of conjugate gradients.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/formula/calculus.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/heat/stage/steppers.hpp"
#include "solvers/heat/steady/floating_regions.hpp"
#include "solvers/heat/steady/steady_accuracy.hpp"
#include "solvers/linear/diffusion_solver.hpp"

namespace quench::heat {

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

constexpr ArrayArg kPower = ArrayArg::field("power", kReal);
constexpr ArrayArg kCorrection = ArrayArg::field("correction", kReal);
constexpr ArrayArg kLastCorrection = ArrayArg::field("last_correction", kReal);
constexpr ArrayArg kLimitedStep = ArrayArg::field("limited_step", kReal);
constexpr ScalarArg kRelaxation{"relaxation"};

// The results of the assembly.
constexpr ResultName kSinkSlopes{"sink_slopes"};
constexpr ResultName kLooseEnds{"loose_ends"};  // broken faces of cells that have no sink slope

// The results of comparing a correction with the last one.
constexpr ResultName kLargest{"largest"};
constexpr ResultName kAgreement{"agreement"};
constexpr ResultName kLastTimesChange{"last_times_change"};
constexpr ResultName kChangeSquared{"change_squared"};

class SteadyState final : public HeatStepper {
 public:
  SteadyState(StageContext& context, const StartPoint& start) : HeatStepper(context, start.step) {
    if (restores(start)) {
      solver_.renew_preconditioner();
      return;
    }
    copy(start_, context.u());
    begin_outer_iteration(0);
  }

  [[nodiscard]] bool finished() const override { return finished_; }

  void advance(Index steps) override {
    for (; steps > 0 && !finished_; --steps) {
      ++step_;
      double left_over = 0;
      if (shift_ == 0) {
        solver_.iterate();
        left_over = solver_.likely_error();
        residual_ = left_over / size_;
        if (inner_solve_goes_on()) continue;
        if (solver_.finish()) best_residual_ = best_error_ = kInfinity;
        end_outer_iteration();
      }
      begin_outer_iteration(left_over);
    }
  }

  // The names are part of the checkpoint format, and some differ from those of the members.
  RestartState restart_state() override {
    return context_.restart_state()
        .add(solver_.restart_state())
        .add({{{"start", &start_}, {"last_correction", &last_correction_}},
              {{"residual", &residual_},
               {"first_size", &first_size_},
               {"size", &size_},
               {"hottest", &hottest_},
               {"round_goal", &inner_goal_},
               {"relaxation", &relaxation_},
               {"radius", &radius_},
               {"last_move", &last_move_},
               {"nudge", &shift_},
               {"bisecting", &bisecting_},
               {"was_nudged", &was_shifted_},
               {"best_residual", &best_residual_},
               {"fewest_floating", &fewest_floating_},
               {"rounds_without_progress", &outer_iterations_without_progress_}}})
        .add(RestartState{.numbers = {{"best_error", &best_error_}}}.made_optional());
  }

  void conclude(const DiagnosticsRow& /*last*/) const override {
    if (!failure_.empty()) throw NumericalError(stage_.origin + ": " + failure_);
    if (residual_ <= solve_.tolerance) return;
    throw NumericalError(fmt::format(
        "{}: the steady state did not converge: the residual is {:.2g} after {} iterations, above "
        "the tolerance of {:g}. {}",
        stage_.origin, residual_, step_, solve_.tolerance,
        step_ >= solve_.max_iterations
            ? "Raise max_iterations"
            : "It has stalled; loosen the tolerance, or evolve towards the steady state first"));
  }

 private:
  ByMember<DiagnosticsRow> measure() override {
    DiagnosticsRow row = only(context_.diagnose(clock(), finished_));
    row[kResidualColumn] = residual_;
    return {row};
  }

  [[nodiscard]] bool inner_solve_goes_on() const {
    const int most_iterations = is_linear_ ? 3000 : 500;
    return residual_ > inner_goal_ && !solver_.has_stagnated() &&
           solver_.iterations() < most_iterations && step_ < solve_.max_iterations;
  }

  void copy(Field& to, const Field& from) {
    to.view_for_writing();
    domain_.backend().copy(to.memory(), from.memory(), domain_.box().bytes(from.type()));
  }

  // The Jacobian's conductances and sink slopes, and the power as the right-hand side.
  [[nodiscard]] StencilKernelSpec describe_assembly() const {
    // Radiation from near absolute zero has so small a slope that the correction would overflow, so
    // such slopes count as 0.
    const double spacing = domain_.grid().spacing(0);
    const double faintest =
        is_linear_ ? 0 : std::pow(8 * epsilon(domain_.precision()), 2) / (spacing * spacing);
    const Expr sink_slope = select(less(balance_.sink_slope, faintest * balance_.conductivity[0]),
                                   0, balance_.sink_slope);
    KernelSpec spec{"steady_assemble"};
    for (int axis = 0; axis < kAxes; ++axis)
      spec.outputs.push_back({kConductances[axis], max(balance_.conductance[axis], 0)});
    spec.outputs.insert(spec.outputs.end(), {{kSinkSlope, sink_slope}, {kPower, balance_.power}});
    // No region floats if some cell has a sink slope, and so has every cell beside a broken face.
    spec.reductions =
        within(balance_.inside, {sum_of(kSinkSlopes, sink_slope),
                                 sum_of(kLooseEnds, balance_.broken_faces * equal(sink_slope, 0))});
    std::ranges::copy(SteadyAccuracy::reductions(context_), std::back_inserter(spec.reductions));
    return {spec};
  }

  // The inner products of this correction and the last, for the relaxation.
  static StencilKernelSpec describe_comparison() {
    const Expr correction = kCorrection.re();
    const Expr last = kLastCorrection.re();
    return {{"steady_compare",
             {},
             {max_of(kLargest, abs(correction)), sum_of(kAgreement, last * correction),
              sum_of(kLastTimesChange, last * (correction - last)),
              sum_of(kChangeSquared, square(correction - last))}}};
  }

  // T' = T + relaxation correction, or else the step that the limiter has left of that.
  [[nodiscard]] StencilKernelSpec describe_update() const {
    const Expr corrected = limiter_.is_needed()
                               ? balance_.temperature + kLimitedStep.re()
                               : fma(kRelaxation, kCorrection.re(), balance_.temperature);
    return {{"steady_update",
             {{kU, balance_.enthalpy.encode(corrected, balance_.liquid_fraction)},
              {kLastCorrection, kCorrection.re()}}}};
  }

  Results assemble() {
    return assembly_.run(context_.bindings({matrix_.matrix(), {kPower, solver_.rhs()}, clock()}))
        .results();
  }

  // The state of a failed search means nothing, so the initial state is put back.
  void give_up(const std::string& why) {
    failure_ = limiter_.met_pole()
                   ? "no steady state was found: T runs into a pole of the source or of a boundary "
                     "condition, or out of its domain. If the steady state lies beyond, start from "
                     "an initial T on that side"
                   : "there is no steady state: " + why;
    copy(context_.u(), start_);
    residual_ = 1;
    finished_ = true;
  }

  FloatingRegions& regions() {
    if (!floating_) floating_.emplace(context_, matrix_, limiter_, solver_.work(), start_);
    return *floating_;
  }

  // A floating region that is out of balance is shifted twice as far in each outer iteration until
  // its imbalance changes sign, and then by bisection.
  FloatingRegions::Survey settle_floating_regions(double last_shift) {
    constexpr double kShiftRange = 1e12;
    const auto next_shift = [&](double direction) {
      bisecting_ = last_shift != 0 && (bisecting_ || direction * last_shift < 0);
      // The first shift is shorter than the move that led here, or the two could alternate.
      const double first = last_move_ > 0 ? std::clamp(last_move_ / 2, 1e-6, 1.0) : 1;
      const double distance =
          bisecting_ ? std::fabs(last_shift) / 2 : std::max(2 * std::fabs(last_shift), first);
      shift_ = std::copysign(distance, direction);
      return is_linear_ ? 0 : distance;
    };
    const FloatingRegions::Survey survey = regions().settle(!is_linear_, next_shift, !was_shifted_);
    if (!survey.gains_heat) return survey;
    was_shifted_ = true;
    residual_ = 1;
    finished_ = step_ >= solve_.max_iterations;
    if (is_linear_ || std::fabs(shift_) > kShiftRange || std::fabs(shift_) < 1 / kShiftRange) {
      give_up(
          "heat keeps entering or leaving a region that no temperature, convection or radiation "
          "holds");
    }
    return survey;
  }

  // Assembles the linear system at the present state, and tests for convergence. `left_over` is the
  // error that the last linear solve left.
  void begin_outer_iteration(double left_over) {
    Results results = assemble();
    if (step_ == 0) first_size_ = SteadyAccuracy::norm(results);
    FloatingRegions::Survey survey;
    const double last_shift = std::exchange(shift_, 0);
    if (results[kSinkSlopes] == 0 || results[kLooseEnds] > 0) {
      survey = settle_floating_regions(last_shift);
      if (survey.gains_heat) return;
      if (survey.count > 0) {
        results = assemble();
        regions().pin();
      }
    }
    solver_.start();
    if (!std::isfinite(solver_.apparent_error() + SteadyAccuracy::norm(results))) {
      give_up(
          "the search ran away. Look for a source that grows with T faster than heat can leave");
      return;
    }
    const double error = std::max({solver_.apparent_error(), left_over, survey.inexact_shifts});
    judge({context_, results, first_size_}, error, survey.count);
    aim_inner_solve(error);
  }

  // Sets the residual, and ends the solve if it has converged or stalled.
  void judge(SteadyAccuracy accuracy, double error, double floating_regions) {
    hottest_ = accuracy.hottest();
    const auto converges = [&] {
      size_ = std::max(accuracy.scale(), solver_.apparent_error());
      if (error / size_ <= solve_.tolerance && accuracy.may_be_level())
        accuracy.note_unevenness(regions().unevenness(!is_linear_));
      residual_ = std::max(error / size_, accuracy.imbalance());
      return residual_ <= solve_.tolerance;
    };
    finished_ = converges() || step_ >= solve_.max_iterations;
    if (finished_) return;
    note_progress(error, floating_regions);
    if (outer_iterations_without_progress_ < 3) return;
    accuracy.allow_for_noise();
    finished_ = converges();
    if (finished_ || outer_iterations_without_progress_ < (is_linear_ ? 4 : 50)) return;
    finished_ = true;
    constexpr double kFarFromSolved = 0.1;
    if (error / size_ < kFarFromSolved && accuracy.flows_are_lost_in_rounding()) {
      failure_ = explain_lost_flows(domain_.precision());
    } else if (!is_linear_ && (residual_ > kFarFromSolved || limiter_.met_pole())) {
      give_up(
          "the search does not settle. Look for a source that grows with T faster than heat can "
          "leave");
    }
  }

  // If only the flows are still out of balance, the error must fall by as much as they must.
  void aim_inner_solve(double error) {
    constexpr double kNonlinearGain = 0.03;
    const bool only_flows = error / size_ <= solve_.tolerance && residual_ > solve_.tolerance;
    const double first = solver_.apparent_error() / size_;
    inner_goal_ = solve_.tolerance / 4 * (only_flows ? first / residual_ : 1);
    if (!is_linear_) inner_goal_ = std::max(inner_goal_, kNonlinearGain * first);
  }

  // Counts the outer iterations since the residual last fell. The error counts too, because the
  // span of a state that tends to a uniform one shrinks with it.
  void note_progress(double error, double floating_regions) {
    constexpr double kImprovement = 0.98;
    ++outer_iterations_without_progress_;
    // Heat that spreads into cells that did not conduct reaches one more of them in each outer
    // iteration, which counts as progress.
    if (floating_regions < fewest_floating_) {
      fewest_floating_ = floating_regions;
      best_residual_ = best_error_ = kInfinity;
    }
    for (const auto& [best, now] : {std::pair{&best_residual_, residual_}, {&best_error_, error}}) {
      if (!(now < kImprovement * *best)) continue;
      *best = now;
      outer_iterations_without_progress_ = 0;
    }
  }

  // Aitken's relaxation factor, from the last two corrections: it damps corrections that oscillate
  // and lengthens those that creep. No outer iteration may more than treble the temperature. One
  // that reverses may go only half as far as the last, which bisects where a law saturates and its
  // slope tells nothing.
  double relaxation() {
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

  void end_outer_iteration() {
    const double factor = relaxation();
    Field& step = solver_.work();
    if (limiter_.is_needed()) {
      copy(step, solver_.answer());
      space_.scale_and_add(step, factor - 1, solver_.answer());
      if (limiter_.shorten(step)) {
        relaxation_ = 0;
        last_move_ = limiter_.longest_step();
      }
    }
    update_.run(context_.bindings({{kCorrection, solver_.answer()},
                                   {kLastCorrection, last_correction_},
                                   {kLimitedStep, step},
                                   {kRelaxation, factor}}));
  }

  const Stationary& solve_ = stage_.stationary();
  bool is_linear_ = is_affine(balance_.power, reads_state) &&
                    !uses(context_.model().source.value.re, kTemperature);
  StepLimiter limiter_{context_};
  StencilKernel assembly_ = context_.prepare(describe_assembly());
  StencilKernel comparison_ = context_.prepare(describe_comparison());
  StencilKernel update_ = context_.prepare(describe_update());
  VectorSpace space_{domain_};
  DiffusionSolver solver_{space_, context_.halos(), context_.cells().periodic()};
  MultigridLevel& matrix_ = solver_.matrix();
  Field start_ = domain_.make_field(kReal);  // the initial u
  Field last_correction_ = space_.make_vector();
  std::optional<FloatingRegions> floating_;

  bool finished_ = false;
  std::string failure_;
  double residual_ = 1;

  double first_size_ = 0;      // the 2-norm of the initial u
  double size_ = 0;            // the norm that residuals are relative to
  double hottest_ = 0;         // measured from absolute zero
  double inner_goal_ = 0;      // the residual at which the linear solve ends
  double relaxation_ = 0;      // the last factor, or 0 if the step was cut short
  double radius_ = kInfinity;  // the trust radius: the most that any cell's T may change
  double last_move_ = 0;
  double shift_ = 0;  // signed; 0 unless this outer iteration had to shift a floating region
  bool bisecting_ = false;
  bool was_shifted_ = false;

  double best_residual_ = kInfinity;
  double best_error_ = kInfinity;
  double fewest_floating_ = kInfinity;
  int outer_iterations_without_progress_ = 0;
};

}  // namespace

// The solve holds the matrix, the linear solver's vectors, the initial state and the last
// correction. The multigrid's coarser levels do not come from the domain's pool.
StepperRecipe steady_state_recipe() {
  return {.held = DiffusionSolver::kFields + 2,
          .temporary = 0,
          .restart = DiffusionSolver::kRestartFields + 2,
          .make = HeatStepper::make<SteadyState>,
          .uses_multigrid = true};
}

}  // namespace quench::heat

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
#include "solvers/heat/floating_regions.hpp"
#include "solvers/heat/steady_accuracy.hpp"
#include "solvers/heat/steppers.hpp"
#include "solvers/linear/cluster_correction.hpp"
#include "solvers/linear/conjugate_gradients.hpp"
#include "solvers/linear/multigrid.hpp"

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
      renew_preconditioner();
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
        ++inner_iterations_;
        left_over = understatement() * solver_.error();
        residual_ = left_over / size_;
        const bool is_slow = needs_clusters();
        if (inner_solve_goes_on() && !is_slow) continue;
        understatement_ = understatement();
        if (is_slow) turn_to_clusters();
        end_outer_iteration();
      }
      begin_outer_iteration(left_over);
    }
  }

  // The names are part of the checkpoint format, and some differ from those of the members.
  RestartState restart_state() override {
    return context_.restart_state()
        .add(solver_.restart_state())
        .add({{{"conductance_x", &matrix_.conductances.at(0)},
               {"conductance_y", &matrix_.conductances.at(1)},
               {"conductance_z", &matrix_.conductances.at(2)},
               {"anchor", &matrix_.sink_slope},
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
               {"rounds_without_progress", &outer_iterations_without_progress_}}})
        .add(RestartState{.numbers = {{"first_error", &first_error_},
                                      {"understatement", &understatement_},
                                      {"uses_clusters", &uses_clusters_},
                                      {"best_error", &best_error_}}}
                 .made_optional());
  }

  void conclude(const DiagnosticsRow& /*last*/) const override {
    if (!failure_.empty()) throw NumericalError(stage_.origin + ": " + failure_);
    if (residual_ <= solve_.tolerance) return;
    throw NumericalError(fmt::format(
        "{}: the steady state did not converge: the residual is {:.2g} after {} iterations, above "
        "the tolerance of {:g}. {}",
        stage_.origin, residual_, step_, solve_.tolerance, advice()));
  }

 private:
  DiagnosticsRow measure() override {
    DiagnosticsRow row = context_.diagnose(clock(), finished_);
    row[kResidualColumn] = residual_;
    return row;
  }

  [[nodiscard]] const char* advice() const {
    if (step_ >= solve_.max_iterations) return "Raise max_iterations";
    return "It has stalled; loosen the tolerance, or evolve towards the steady state first";
  }

  // The preconditioned residual understates the error by up to the condition number that the
  // preconditioner leaves, which is large on porous samples. Conjugate gradients gain a factor of e
  // in about sqrt(condition) / 2 iterations, so their pace tells it.
  [[nodiscard]] double understatement() const {
    const double gain = std::log(first_error_ / solver_.error());
    const double pace = inner_iterations_ / (gain > 1 ? gain : 1);
    return std::max(understatement_, pace * pace);
  }

  // One linear solve cannot gain more digits than the precision has. The next starts afresh from
  // the true residual.
  [[nodiscard]] bool inner_solve_goes_on() const {
    const int most_iterations = is_linear_ ? 3000 : 500;
    return residual_ > inner_goal_ &&
           solver_.error() > 100 * epsilon(domain_.precision()) * first_error_ &&
           inner_iterations_ < most_iterations && step_ < solve_.max_iterations;
  }

  // Whether the linear solve is slow for want of the clusters' correction. That is made on the
  // host, which on a GPU takes as long as dozens of iterations.
  bool needs_clusters() {
    const int slowest_pace = domain_.backend().is_gpu() ? 100 : 6;
    return !uses_clusters_ && inner_iterations_ % (5 * slowest_pace) == 0 &&
           understatement() > slowest_pace * slowest_pace && preconditioner_.can_help();
  }

  // The estimates of the error change with the preconditioner.
  void turn_to_clusters() {
    uses_clusters_ = true;
    understatement_ = 1;
    best_residual_ = best_error_ = kInfinity;
  }

  void renew_preconditioner() {
    multigrid_.coarsen();
    preconditioner_.reset(uses_clusters_);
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
    if (!floating_) floating_.emplace(context_, matrix_, limiter_, solver_.work(), start_);
    const FloatingRegions::Survey survey =
        floating_->settle(!is_linear_, next_shift, !was_shifted_);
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
        floating_->pin();
      }
    }
    renew_preconditioner();
    solver_.start();
    if (!std::isfinite(solver_.error() + SteadyAccuracy::norm(results))) {
      give_up(
          "the search ran away. Look for a source that grows with T faster than heat can leave");
      return;
    }
    SteadyAccuracy accuracy(context_, results, first_size_);
    const double error = std::max({solver_.error(), left_over, survey.inexact_shifts});
    const auto converges = [&] {
      size_ = std::max(accuracy.scale(), solver_.error());
      residual_ = std::max(error / size_, accuracy.imbalance());
      return residual_ <= solve_.tolerance;
    };
    finished_ = converges() || step_ >= solve_.max_iterations;
    if (!finished_) note_progress(error, survey.count);
    if (!finished_ && outer_iterations_without_progress_ >= 3) {
      accuracy.allow_for_noise();
      finished_ = converges();
    }
    if (!finished_ && outer_iterations_without_progress_ >= (is_linear_ ? 4 : 50)) {
      finished_ = true;
      constexpr double kFarFromSolved = 0.1;
      if (error / size_ < kFarFromSolved && accuracy.flows_are_lost_in_rounding()) {
        failure_ = explain_lost_flows();
      } else if (!is_linear_ && (residual_ > kFarFromSolved || limiter_.met_pole())) {
        give_up(
            "the search does not settle. Look for a source that grows with T faster than heat can "
            "leave");
      }
    }
    hottest_ = accuracy.hottest();
    aim_inner_solve(error);
  }

  [[nodiscard]] std::string explain_lost_flows() const {
    return fmt::format(
        "the flows of the steady state are lost in the rounding of T, which differs too little "
        "between the boundaries and the cells beside them. {}",
        domain_.precision() == Precision::kSingle
            ? "Use double precision, or an initial T close to the boundaries' temperatures"
            : "Lessen the contrast of the conductivities; that of a perfect insulator may be 0");
  }

  // If only the flows are still out of balance, the error must fall by as much as they must.
  void aim_inner_solve(double error) {
    constexpr double kNonlinearGain = 0.03;
    const bool only_flows = error / size_ <= solve_.tolerance && residual_ > solve_.tolerance;
    first_error_ = solver_.error();
    inner_goal_ = solve_.tolerance / 4 * (only_flows ? first_error_ / size_ / residual_ : 1);
    if (!is_linear_) inner_goal_ = std::max(inner_goal_, kNonlinearGain * first_error_ / size_);
    inner_iterations_ = 0;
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
      if (limiter_.shorten(step)) relaxation_ = 0;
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
  DiffusionMatrix matrix_{space_, context_.halos()};
  Multigrid multigrid_{matrix_, context_.halos()};
  ClusterCorrection preconditioner_{multigrid_, matrix_, context_.halos(),
                                    context_.cells().periodic()};
  ConjugateGradients solver_{space_, matrix_, preconditioner_};
  Field start_ = domain_.make_field(kReal);  // the initial u
  Field last_correction_ = space_.make_vector();
  std::optional<FloatingRegions> floating_;

  bool finished_ = false;
  std::string failure_;
  double residual_ = 1;

  double first_size_ = 0;   // the 2-norm of the initial u
  double size_ = 0;         // the norm that residuals are relative to
  double hottest_ = 0;      // measured from absolute zero
  double inner_goal_ = 0;   // the residual at which the linear solve ends
  double first_error_ = 0;  // the error at which it began
  int inner_iterations_ = 0;
  double understatement_ = 1;  // the largest that any linear solve has ended with
  bool uses_clusters_ = false;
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
  return {.held = MultigridLevel::kMatrixArrays + ConjugateGradients::kFields + 2,
          .temporary = 0,
          .restart = MultigridLevel::kMatrixArrays + ConjugateGradients::kRestartFields + 2,
          .make = HeatStepper::make<SteadyState>,
          .uses_multigrid = true};
}

}  // namespace quench::heat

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
#include "solvers/heat/steppers.hpp"
#include "solvers/linear/conjugate_gradients.hpp"
#include "solvers/linear/multigrid.hpp"

namespace quench::heat {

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
      multigrid_.coarsen();
      return;
    }
    copy(start_, context.u());
    begin_outer_iteration();
  }

  [[nodiscard]] bool finished() const override { return finished_; }

  void advance(Index steps) override {
    constexpr int kMostInnerIterations = 500;
    for (; steps > 0 && !finished_; --steps) {
      ++step_;
      if (shift_ == 0) {
        solver_.iterate();
        residual_ = solver_.error() / size_;
        const bool goes_on =
            ++inner_iterations_ < kMostInnerIterations && step_ < solve_.max_iterations;
        if (residual_ > inner_goal_ && goes_on) continue;
        end_outer_iteration();
      }
      begin_outer_iteration();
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
               {"rounds_without_progress", &outer_iterations_without_progress_}}});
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
  DiagnosticsRow measure() override {
    DiagnosticsRow row = context_.diagnose(clock(), finished_);
    row[kResidualColumn] = residual_;
    return row;
  }

  void copy(Field& to, const Field& from) {
    to.view_for_writing();
    domain_.backend().copy(to.memory(), from.memory(), domain_.box().bytes(from.type()));
  }

  // The Jacobian's conductances and sink slopes, and the power as the right-hand side.
  [[nodiscard]] StencilKernelSpec describe_assembly() const {
    const Expr temperature = balance_.temperature + balance_.reference;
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
    spec.reductions = within(
        balance_.inside, {sum_of(kUnknowns, 1),
                          sum_of(kSquares, max(square(temperature), square(balance_.temperature))),
                          max_of(kHighest, abs(temperature - context_.model().absolute_zero)),
                          sum_of(kSinkSlopes, sink_slope),
                          sum_of(kLooseEnds, balance_.broken_faces * equal(sink_slope, 0))});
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

  // T' = T + relaxation correction.
  [[nodiscard]] StencilKernelSpec describe_update() const {
    const Expr corrected = fma(kRelaxation, kCorrection.re(), balance_.temperature);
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
    failure_ = "there is no steady state: " + why;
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
      const double distance =
          bisecting_ ? std::fabs(last_shift) / 2 : std::max(2 * std::fabs(last_shift), 1.0);
      shift_ = std::copysign(distance, direction);
      return is_linear_ ? 0 : distance;
    };
    if (!floating_) floating_.emplace(context_, matrix_, solver_.work(), start_);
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

  // Assembles the linear system at the present state, and tests for convergence.
  void begin_outer_iteration() {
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
      give_up(
          "the search ran away. Look for a source that grows with T faster than heat can leave");
      return;
    }

    // A state that tends to 0 has no size of its own to be measured against.
    constexpr double kLeastShareOfFirstSize = 1e-6;
    if (step_ == 0) first_size_ = std::sqrt(results[kSquares]);
    size_ = std::max({std::sqrt(results[kSquares]), solver_.error(),
                      kLeastShareOfFirstSize * first_size_, std::numeric_limits<double>::min()});
    hottest_ = results[kHighest];
    residual_ =
        std::max(solver_.error(), survey.largest_shift * std::sqrt(results[kUnknowns])) / size_;
    const double reachable = is_linear_ ? 100 * epsilon(domain_.precision()) : 0.03;
    inner_goal_ = std::max(solve_.tolerance / 4, reachable * solver_.error() / size_);
    inner_iterations_ = 0;
    finished_ = residual_ <= solve_.tolerance || step_ >= solve_.max_iterations;
    if (!finished_) note_progress(survey.count);
  }

  // Ends the solve if the residual has stopped falling.
  void note_progress(double floating_regions) {
    constexpr double kImprovement = 0.98;
    constexpr double kFarFromSolved = 0.1;
    ++outer_iterations_without_progress_;
    if (residual_ < kImprovement * best_residual_) {
      best_residual_ = residual_;
      outer_iterations_without_progress_ = 0;
    }
    // Heat that spreads into cells that did not conduct reaches one more of them in each outer
    // iteration, which counts as progress.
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
    update_.run(context_.bindings({{kCorrection, solver_.answer()},
                                   {kLastCorrection, last_correction_},
                                   {kRelaxation, relaxation()}}));
  }

  const Stationary& solve_ = stage_.stationary();
  bool is_linear_ = is_affine(balance_.power, reads_state) &&
                    !uses(context_.model().source.value.re, kTemperature);
  StencilKernel assembly_ = context_.prepare(describe_assembly());
  StencilKernel comparison_ = context_.prepare(describe_comparison());
  StencilKernel update_ = context_.prepare(describe_update());
  VectorSpace space_{domain_};
  DiffusionMatrix matrix_{space_, context_.halos()};
  Multigrid multigrid_{matrix_, context_.halos()};
  ConjugateGradients solver_{space_, matrix_, multigrid_};
  Field start_ = domain_.make_field(kReal);  // the initial u
  Field last_correction_ = space_.make_vector();
  std::optional<FloatingRegions> floating_;

  bool finished_ = false;
  std::string failure_;
  double residual_ = 1;

  double first_size_ = 0;  // the 2-norm of the initial T
  double size_ = 0;        // the norm that residuals are relative to
  double hottest_ = 0;     // measured from absolute zero
  double inner_goal_ = 0;  // the residual at which the linear solve ends
  int inner_iterations_ = 0;
  double relaxation_ = 0;      // the last factor, or 0 if the trust radius cut it short
  double radius_ = kInfinity;  // the trust radius: the most that any cell's T may change
  double last_move_ = 0;
  double shift_ = 0;  // signed; 0 unless this outer iteration had to shift a floating region
  bool bisecting_ = false;
  bool was_shifted_ = false;

  double best_residual_ = kInfinity;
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

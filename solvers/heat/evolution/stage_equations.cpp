#include "solvers/heat/evolution/stage_equations.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "kernels/formula/calculus.hpp"

namespace quench::heat::implicit {

namespace {

constexpr ArrayArg kMeanCapacity = ArrayArg::field("mean_capacity", kReal);
constexpr ScalarArg kFalseRate{"false_rate"};

// The results of finding the residual.
constexpr ResultName kCellCount{"cells"};
constexpr ResultName kDominantCells{"heavy_cells"};
constexpr ResultName kImbalance{"imbalance"};
constexpr ResultName kResidualSum{"residual_sum"};
constexpr ResultName kCapacitySum{"capacity_sum"};
constexpr ResultName kUptake{"uptake"};  // what the imbalance loses for each unit of shift
constexpr ResultName kLocalErrors{"local_errors"};  // squared, as each cell alone would see them
constexpr ResultName kLargestChange{"largest_change"};
constexpr ResultName kFlowRounding{"flow_rounding"};

Expr at_change(const Expr& expr, double share = 1) {
  return at_state(expr, kU.re() + share * kChange.re());
}

constexpr double kGain = 0.01;  // the reduction of an error that is worth a linear solve

// The tolerances of the outer iteration, as 2-norms over the cells. `many` and `few` turn the error
// allowed in one cell into the norm of such errors in all cells, and in a few.
struct StageTolerances {
  StageTolerances(const Results& sums, const StageEquations::Accuracy& accuracy,
                  Precision precision)
      : many(std::sqrt(sums[kCellCount])),
        few(std::min(many, ErrorNorm::kWorstCell)),
        allowed(std::max(accuracy.error, std::max(accuracy.share, kRoundings * epsilon(precision)) *
                                             sums[kLargestChange])),
        noise(std::min(kRoundings * sums[kFlowRounding] / sums[kUptake],
                       kMostNoise * allowed * many)) {}

  [[nodiscard]] double for_shift() const { return allowed + noise / many; }
  // An error that is spread over the part may be larger than one that may lie in a few cells.
  [[nodiscard]] double for_error(double first_error) const {
    return noise + std::clamp(kGain * first_error, allowed * few, allowed * many);
  }

  static constexpr double kRoundings = 4;
  static constexpr double kMostNoise = 10;  // in units of the allowed error

  double many;
  double few;
  double allowed;  // in a cell
  double noise;    // what rounding leaves of the error
};

}  // namespace

// Follows the errors of the outer iterations.
class StageEquations::Progress {
 public:
  // A melting front moves by a cell in each iteration, during which the error need not fall.
  explicit Progress(bool has_front) : patience_(has_front ? 8 : 3) {}

  void note(double error) {
    constexpr double kImprovement = 0.7;
    idle_ = error < kImprovement * best_ ? 0 : idle_ + 1;
    best_ = std::min(best_, error);
    has_faltered_ |= idle_ > 0;
    if (iterations_++ == 0) first_error_ = error;
  }
  [[nodiscard]] double first_error() const { return first_error_; }
  [[nodiscard]] bool has_faltered() const { return has_faltered_; }
  [[nodiscard]] bool has_stalled() const {
    constexpr int kMostIterations = 40;
    return idle_ >= patience_ || iterations_ >= kMostIterations;
  }

 private:
  int patience_;
  int iterations_ = 0;
  int idle_ = 0;
  double first_error_ = 0;
  double best_ = std::numeric_limits<double>::infinity();
  bool has_faltered_ = false;
};

StageEquations::StageEquations(StageContext& context)
    : context_(context),
      capacity_varies_(depends_on(balance_.capacity, reads_state)),
      matrix_follows_time_(balance_.stiffness.uses().scalars),
      mean_capacity_(capacity_varies_ ? kMeanCapacity.re() : balance_.capacity) {
  if (!capacity_varies_) return;
  averaging_ = context.prepare(describe_averaging());
  capacities_ = space_.make_vector();
}

// Whether the matrix is the exact Jacobian at any state. It lacks the slope of a source that rises
// with T.
bool StageEquations::is_linear() const {
  const auto has_fields = [](const Formula& formula) { return formula.value.re.uses().data; };
  return is_affine(balance_.power, reads_state) && !has_nonlinear_enthalpy(balance_) &&
         std::ranges::none_of(context_.model().formulas(), has_fields);
}

// dT/du, with a floor that makes the capacity of a melting cell huge, but finite.
Expr StageEquations::floored_temperature_slope() const {
  constexpr double kFlattest = 1e-10;
  const Expr slope = differential(balance_.temperature,
                                  [](const Expr& leaf) { return kU.is_loaded_by(leaf) ? 1 : 0; });
  return max(at_change(slope), kFlattest);
}

// mean_capacity = the mean of the capacity from u to u + D, by Gauss's rule.
StencilKernelSpec StageEquations::describe_averaging() const {
  constexpr double kNode = std::numbers::inv_sqrt3 / 2;
  const Expr sum =
      at_change(balance_.capacity, 0.5 - kNode) + at_change(balance_.capacity, 0.5 + kNode);
  return {{"implicit_average", {{kMeanCapacity, sum / 2}}}};
}

// The Jacobian by T: the conductances, and the diagonal mean_capacity / (h dT/du) + sink_slope.
StencilKernelSpec StageEquations::describe_assembly() const {
  KernelSpec spec{"implicit_assemble"};
  for (const int axis : axes_in(domain_.grid().long_axes()))
    spec.outputs.push_back({kConductances[axis], max(at_change(balance_.conductance[axis]), 0)});
  const Expr own = mean_capacity_ * kInverseH / temperature_slope_ + at_change(balance_.sink_slope);
  spec.outputs.push_back({kSinkSlope, select(balance_.inside, own, 0)});
  return {spec};
}

// residual = power(u + D) - (mean_capacity D - known) / h. The arithmetic is in double, because a
// long step multiplies the rounding of the flows. For that reason too, the imbalance leaves out the
// flows between cells, which cancel.
StencilKernelSpec StageEquations::describe_residual() const {
  const Grid& grid = domain_.grid();
  const Expr change = kChange.re();
  const Expr stored = (mean_capacity_ * change - kKnown.re()) * kInverseH;
  const Expr residual = at_change(balance_.power) - stored;
  const bool has_front = has_nonlinear_enthalpy(balance_);
  const Expr uptake =
      has_front ? mean_capacity_ * kInverseH + temperature_slope_ * at_change(balance_.sink_slope)
                : kSinkSlope.re();
  const Expr local_error = residual / (MultigridLevel::diagonal(grid) * temperature_slope_);
  const Expr rounding = epsilon(Precision::kDouble) * abs(at_change(balance_.temperature)) +
                        (has_front ? epsilon(domain_.precision()) * abs(change) : 0);
  return {{"implicit_residual",
           {{kResidual, select(balance_.inside, residual, 0)}},
           within(balance_.inside,
                  {sum_of(kCellCount, 1),
                   sum_of(kDominantCells, SplitPreconditioner::is_diagonally_dominant(grid)),
                   sum_of(kImbalance, at_change(balance_.supply) - stored), sum_of(kUptake, uptake),
                   sum_of(kResidualSum, residual), sum_of(kCapacitySum, mean_capacity_),
                   sum_of(kLocalErrors, has_front ? square(local_error) : 0),
                   max_of(kLargestChange, abs(change)),
                   sum_of(kFlowRounding, conduction(grid) * rounding)})}};
}

// residual' = residual - false_rate mean_capacity. This takes out what the flows between cells add
// up to by rounding, which a very long step would turn into a large uniform correction.
StencilKernelSpec StageEquations::describe_cleaning() const {
  const Expr cleaned = kResidual.re() - kFalseRate * mean_capacity_;
  return {{"implicit_clean", {{kResidual, select(balance_.inside, cleaned, 0)}}}};
}

// D' = D + correction / (dT/du).
StencilKernelSpec StageEquations::describe_update() const {
  Expr move = kCorrectionOfT.re();
  if (has_nonlinear_enthalpy(balance_)) {
    // The linear solve hardly sees a melting cell, whose u follows from what its residual has left.
    const Grid& grid = domain_.grid();
    const Expr of_t = move + select(SplitPreconditioner::is_diagonally_dominant(grid),
                                    kResidual.re() / MultigridLevel::diagonal(grid), 0);
    move = of_t / temperature_slope_;
    // A cell that leaves a flat part of T(u) would overshoot far, so it stops just beyond the end.
    constexpr double kBeyond = 1e-3;
    const Expr u = kU.re() + kChange.re();
    const Expr now = at_change(balance_.temperature);
    const Expr reached = at_state(balance_.temperature, u + move);
    const Expr cautious =
        balance_.enthalpy.encode(now + of_t, at_state(balance_.liquid_fraction, u + move)) - u;
    const Expr stops = less(2 * abs(of_t), abs(reached - now)) * less(abs(cautious), abs(move));
    move = select(stops, fma(kBeyond, move - cautious, cautious), move);
  }
  return {{"implicit_update", {{kChange, select(balance_.inside, kChange.re() + move, 0)}}}};
}

Bindings StageEquations::bindings(const Bindings& others) {
  return context_.bindings(
      {others, {kMeanCapacity, capacities_}, {kResidual, solver_.rhs()}, {kInverseH, inverse_h_}});
}

// Steps that differ only by the rounding of their ends share a matrix, which depends on nothing but
// the present step. So a resumed run builds the same one.
void StageEquations::begin_step(double h) {
  constexpr int kBits = 32;
  inverse_h_ = 1 / h;
  int exponent = 0;
  const double fraction = std::frexp(inverse_h_, &exponent);
  const double rounded = std::ldexp(std::round(std::ldexp(fraction, kBits)), exponent - kBits);
  is_stale_ = std::exchange(inverse_h_of_matrix_, rounded) != rounded || !is_linear_ || is_stale_;
}

// A smooth nonlinearity changes the matrix little within a step, so it is kept while the iteration
// is short.
bool StageEquations::needs_assembly(int iteration) const {
  constexpr int kIterationsOnOldMatrix = 3;
  if (is_stale_ || (iteration == 0 && matrix_follows_time_)) return true;
  return has_nonlinear_enthalpy(balance_) || (!is_linear_ && iteration >= kIterationsOnOldMatrix);
}

Results StageEquations::find_residual(const Bindings& stage, bool assembles) {
  if (assembles) {
    assembly_.run({{kInverseH, inverse_h_of_matrix_}, stage});
    is_stale_ = false;
  }
  // This kernel also fetches the conductances that other ranks hold.
  const Results results = residual_.run(stage).results();
  if (assembles) preconditioner_.update(results[kDominantCells] / results[kCellCount]);
  return results;
}

// Takes at least one iteration of conjugate gradients, and says whether they reached the goal. The
// preconditioned residual understates the error by up to the condition number, which grows as the
// square of the iterations needed. That matters where islands conduct far better than the rest.
bool StageEquations::iterate_to(double goal) {
  constexpr int kMostIterations = 500;
  constexpr double kUsualIterations = 4;
  for (int taken = 1; taken <= kMostIterations; ++taken) {
    solver_.iterate();
    const double slowness = std::max(taken / kUsualIterations, 1.0);
    if (!(solver_.error() * slowness * slowness > goal)) return true;
  }
  return false;
}

// Begins the linear solve, and gives the error of the present increment.
double StageEquations::start_solver(const Bindings& stage, const Results& sums, double allowed) {
  const double false_power = sums[kResidualSum] - sums[kImbalance];
  if (std::fabs(false_power) > kGain * allowed * sums[kUptake])
    cleaning_.run({stage, {kFalseRate, false_power / sums[kCapacitySum]}});
  solver_.start();
  return std::max({solver_.error(), std::sqrt(sums[kLocalErrors]),
                   std::fabs(sums[kImbalance] / sums[kUptake]) * std::sqrt(sums[kCellCount])});
}

// Finishes the linear solve and corrects the increment. Says whether that has solved the stage. A
// linear stage may need a second solve, from the true residual, to get past rounding.
bool StageEquations::correct(const Bindings& stage, double goal, double share, bool is_second) {
  constexpr double kLeastReduction = 128;  // in roundings
  const double reduction =
      is_linear_ ? std::max(share, kLeastReduction * epsilon(domain_.precision())) : kGain;
  // At a melting front, a small error in T is a large one in u.
  double enough = is_linear_ ? goal : goal / 2;
  // The next step's first guess magnifies what is left, which would keep a state from settling.
  constexpr double kSettlingGain = 0.05;
  enough = std::min(enough, kSettlingGain * solver_.error());
  if (has_nonlinear_enthalpy(balance_)) enough = 0;
  const bool has_converged = iterate_to(std::max(enough, reduction * solver_.error()));
  update_.run({stage, {kCorrectionOfT, solver_.answer()}});
  return is_linear_ && has_converged && (solver_.error() <= goal || is_second);
}

std::optional<double> StageEquations::solve(Field& change, Field& known, const Clock& clock,
                                            const Accuracy& accuracy) {
  Bindings stage =
      bindings({{kChange, change}, {kKnown, known}, {kSinkSlope, matrix_.sink_slope}, clock});
  for (int axis = 0; axis < kAxes; ++axis)
    stage.add({kConductances[axis], matrix_.conductances[axis]});
  Progress progress(has_nonlinear_enthalpy(balance_));
  bool is_solved = false;
  for (int iteration = 0; !progress.has_stalled(); ++iteration) {
    // A capacity that jumps may leave no solution, unless its mean stops following the iteration.
    if (averaging_ && !progress.has_faltered()) averaging_->run(stage);
    context_.integrate(clock, change, 1);
    const Results sums = find_residual(stage, needs_assembly(iteration));
    const double shift = sums[kImbalance] / sums[kUptake];
    if (!std::isfinite(shift + sums[kLocalErrors])) break;
    const StageTolerances goals(sums, accuracy, domain_.precision());
    if (is_solved && std::fabs(shift) <= goals.for_shift()) return shift;

    const double error = start_solver(stage, sums, goals.allowed);
    if (!std::isfinite(error)) break;
    progress.note(error);
    const double goal = goals.for_error(progress.first_error());
    const bool is_on_jump = progress.has_faltered() && error <= accuracy.error_at_jump * goals.few;
    if ((iteration > 0 && error <= goal) || is_on_jump) return shift;
    is_solved = correct(stage, goal, accuracy.share, iteration > 0);
  }
  return std::nullopt;
}

Field& StageEquations::filter() {
  preconditioner_.apply(solver_.rhs(), solver_.answer(), solver_.work());
  return solver_.answer();
}

}  // namespace quench::heat::implicit

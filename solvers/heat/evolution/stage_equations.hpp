// Solves one stage of an implicit step, which is a step of backward Euler, for the increment D:
//
//   mean_capacity D = known + h power(u + D, t).
//
// The mean capacity is that between u and u + D, so the left side is the heat taken up. Each outer
// iteration freezes the conductances (Picard), takes dT/du and the slopes of boundaries and sinks
// into the Jacobian (Newton), and solves for a correction of T by conjugate gradients. A uniform
// shift at the end makes the heat taken up equal to what has entered, however loose the solve was.
// Every method is collective.
#pragma once

#include "solvers/heat/evolution/split_preconditioner.hpp"
#include "solvers/heat/evolution/step_trial.hpp"
#include "solvers/linear/conjugate_gradients.hpp"

namespace quench::heat::implicit {

constexpr ArrayArg kChange = ArrayArg::field("change", kReal);  // D, before the shift
constexpr ArrayArg kKnown = ArrayArg::field("known", kReal);
constexpr ScalarArg kShift{"shift"};
constexpr ScalarArg kInverseH{"inverse_h"};

class StageEquations {
 public:
  // How well to solve: to the larger of an error, and a share of the largest increment.
  struct Accuracy {
    double error;
    double share;
    // The error that will do where a formula that jumps with the state leaves no solution.
    double error_at_jump = 0;
  };

  // The most fields that the solve takes from the domain.
  static constexpr int kFields = MultigridLevel::kMatrixArrays + ConjugateGradients::kFields + 2;

  explicit StageEquations(StageContext& context);

  // Begins a step, whose stages all have this h.
  void begin_step(double h);
  // Improves `change` from a first guess. Gives the shift that is still to be added to it, or
  // nothing if the iteration has failed.
  std::optional<double> solve(Field& change, Field& known, const Clock& clock,
                              const Accuracy& accuracy);

  // The last stage's mean capacity, and dT/du at its solution, which is never quite 0.
  [[nodiscard]] const Expr& mean_capacity() const { return mean_capacity_; }
  [[nodiscard]] const Expr& temperature_slope() const { return temperature_slope_; }
  // Binds all that mean_capacity() and temperature_slope() need, apart from kChange, and also
  // kResidual.
  [[nodiscard]] Bindings bindings(const Bindings& others);
  // Roughly solves the last stage's linear system for what a kernel has put in kResidual.
  Field& filter();

 private:
  class Progress;

  [[nodiscard]] bool is_linear() const;
  [[nodiscard]] Expr floored_temperature_slope() const;
  [[nodiscard]] StencilKernelSpec describe_averaging() const;
  [[nodiscard]] StencilKernelSpec describe_assembly() const;
  [[nodiscard]] StencilKernelSpec describe_residual() const;
  [[nodiscard]] StencilKernelSpec describe_cleaning() const;
  [[nodiscard]] StencilKernelSpec describe_update() const;
  [[nodiscard]] bool needs_assembly(int iteration) const;
  Results find_residual(const Bindings& stage, bool assembles);
  double start_solver(const Bindings& stage, const Results& sums, double allowed);
  bool iterate_to(double goal);
  bool correct(const Bindings& stage, double goal, double share, bool is_second);

  StageContext& context_;
  Domain& domain_ = context_.domain();
  const FiniteVolumeBalance& balance_ = context_.balance();
  bool capacity_varies_;
  bool is_linear_ = is_linear();
  bool matrix_follows_time_;
  Expr mean_capacity_;
  Expr temperature_slope_ = floored_temperature_slope();
  std::optional<StencilKernel> averaging_;
  StencilKernel assembly_ = context_.prepare(describe_assembly());
  StencilKernel residual_ = context_.prepare(describe_residual());
  StencilKernel cleaning_ = context_.prepare(describe_cleaning());
  StencilKernel update_ = context_.prepare(describe_update());
  VectorSpace space_{domain_};
  DiffusionMatrix matrix_{space_, context_.halos()};
  SplitPreconditioner preconditioner_{matrix_, context_.halos()};
  ConjugateGradients solver_{space_, matrix_, preconditioner_};
  Field capacities_;  // the mean capacity, if it varies

  double inverse_h_ = 0;
  double inverse_h_of_matrix_ = 0;
  bool is_stale_ = true;  // whether the matrix must be assembled before the next solve
};

}  // namespace quench::heat::implicit

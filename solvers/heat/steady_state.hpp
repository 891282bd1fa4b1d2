// Drives the balance's power to 0. Each outer iteration freezes the conductances, as Picard's
// method does, takes the slopes of boundaries and sinks into the Jacobian, as Newton's does, and
// solves for a correction. What a deck counts as an iteration is one of that linear solve.
#pragma once

#include "solvers/heat/floating_regions.hpp"
#include "solvers/linear/conjugate_gradients.hpp"
#include "solvers/linear/multigrid.hpp"

namespace quench::heat {

class SteadyState final : public HeatStepper {
 public:
  // The matrix, the linear solver's vectors, the start and the last correction. The multigrid's
  // coarser levels do not come from the domain's pool.
  static constexpr StageContext::StepperFields kFields{
      .held = MultigridLevel::kMatrixArrays + ConjugateGradients::kFields + 2,
      .temporary = 0,
      .restart = MultigridLevel::kMatrixArrays + ConjugateGradients::kRestartFields + 2};

  SteadyState(StageContext& context, const StartPoint& start_point);

  [[nodiscard]] Index step() const override { return iteration_; }
  [[nodiscard]] bool finished() const override { return finished_; }
  void advance(Index steps) override;
  RestartState restart_state() override;
  void conclude(const DiagnosticsRow& last) const override;

 private:
  DiagnosticsRow measure() override;

  [[nodiscard]] StencilKernelSpec describe_assembly() const;
  [[nodiscard]] static StencilKernelSpec describe_comparison();
  [[nodiscard]] StencilKernelSpec describe_update() const;

  Results assemble();
  FloatingRegions::Survey settle_floating_regions(double last_shift);
  void begin_outer_iteration();
  void note_progress(double floating_regions);
  void end_outer_iteration();
  double relaxation();
  void give_up(const std::string& why);
  void copy(Field& to, const Field& from);

  const Stationary& solve_ = stage().stationary();
  bool is_linear_;
  StencilKernel assembly_;
  StencilKernel comparison_;
  StencilKernel update_;
  VectorSpace space_;
  DiffusionMatrix matrix_;
  Multigrid multigrid_;
  ConjugateGradients solver_;
  Field start_;
  Field last_correction_;
  std::optional<FloatingRegions> floating_;

  Index iteration_;
  bool finished_ = false;
  std::string failure_;
  double residual_ = 1;

  double first_size_ = 0;  // of T, as the root of the sum of its squares
  double size_ = 0;
  double hottest_ = 0;  // from absolute zero
  double inner_goal_ = 0;
  int inner_iterations_ = 0;
  double relaxation_ = 0;  // of the last round, unless that was cut short
  double radius_ = std::numeric_limits<double>::infinity();  // the furthest that a cell may move
  double last_move_ = 0;
  double shift_ = 0;  // signed; 0 unless this round had to move a floating region
  bool bisecting_ = false;
  bool was_shifted_ = false;

  double best_residual_ = std::numeric_limits<double>::infinity();
  double fewest_floating_ = std::numeric_limits<double>::infinity();
  int outer_iterations_without_progress_ = 0;
};

}  // namespace quench::heat

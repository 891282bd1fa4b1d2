// Drives the balance's power to 0, in rounds. Each round freezes the conductances, takes the
// boundaries' and sinks' slopes as Newton's method does, and solves for a correction. An iteration
// is one of that linear solve.
#pragma once

#include "solvers/heat/conjugate_gradients.hpp"
#include "solvers/heat/floating_regions.hpp"

namespace quench::heat {

class SteadyState final : public BodyStepper {
 public:
  // Beyond the lasting ones, and apart from the coarser levels.
  static constexpr int kFields = ConjugateGradients::kFields + 2;

  SteadyState(Body& body, const Onset& onset);

  [[nodiscard]] Index step() const override { return iteration_; }
  [[nodiscard]] bool finished() const override { return finished_; }
  void advance(Index steps) override;
  Memory memory() override;
  void conclude(const Row& last) const override;

 private:
  Row measure() override;

  [[nodiscard]] StencilSpec describe_assembly() const;
  [[nodiscard]] StencilSpec describe_comparison() const;
  [[nodiscard]] StencilSpec describe_update() const;

  std::vector<double> assemble();
  FloatingRegions::Survey settle_floating_regions(double last_nudge);
  void begin_round();
  void note_progress(double floating_regions);
  void end_round();
  double relaxation();
  void give_up(const std::string& why);
  void copy(Field& to, const Field& from);

  bool is_linear_;
  StencilPass assembly_;
  StencilPass comparison_;
  StencilPass update_;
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
  double round_goal_ = 0;
  int round_iterations_ = 0;
  double relaxation_ = 0;  // of the last round, unless that was cut short
  double radius_ = std::numeric_limits<double>::infinity();  // the furthest that a cell may move
  double last_move_ = 0;
  double nudge_ = 0;  // signed; 0 unless this round had to move a floating region
  bool bisecting_ = false;
  bool was_nudged_ = false;

  double best_residual_ = std::numeric_limits<double>::infinity();
  double fewest_floating_ = std::numeric_limits<double>::infinity();
  int rounds_without_progress_ = 0;
};

}  // namespace quench::heat

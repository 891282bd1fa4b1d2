// The search for a ground state. Each start descends to a stationary state. If that is the lowest
// so far, it is tested, and from a saddle it descends again. The lowest minimum ends the stage.
//
// An iteration of the stage is one of a descent or one of a test. Every decision is taken between
// two iterations, from numbers that a checkpoint holds.
#pragma once

#include "solvers/gpe/core/norms.hpp"
#include "solvers/gpe/core/stepper.hpp"
#include "solvers/gpe/ground_state/convexity.hpp"
#include "solvers/gpe/ground_state/descent.hpp"
#include "solvers/gpe/ground_state/saddle_test.hpp"

namespace quench::gpe {

class GroundState final : public GpeStepper {
 public:
  // A ground state's memory, log lines and check of the deck, for its StageModel.
  static Workspace workspace(const Stage& stage, const Model& model);
  static std::vector<std::string> describe(const Model& model);
  static void check(const Stage& stage, const Model& model, Domain& domain, const Block& sample);

  // A state that begins the stage must already have the model's norms.
  GroundState(Domain& domain, const Stage& stage, const Model& model, FieldSet psi,
              const StartPoint& start);

  [[nodiscard]] bool finished() const override;
  void advance(Index steps) override;
  ByMember<DiagnosticsRow> diagnose_members(State state) override;
  RestartState restart_state() override;
  void conclude(const DiagnosticsRow& last) const override;

 private:
  // Checkpoints hold the numbers of these two enumerations.
  enum Phase : std::uint8_t { kDescending, kTesting, kDone, kCutShort };
  // What a start has come to, from the best outcome to the worst.
  enum Outcome : std::uint8_t { kConverged, kReachesFace, kUnconverged, kCollapsed, kNothing };

  struct Result {
    int outcome = kNothing;
    double energy = 0;
  };

  Symmetry symmetry_at(const StartPoint& start);
  SaddleTest& saddle_test();

  [[nodiscard]] bool has_converged() const { return descent_.residual() <= solve_.tolerance; }
  [[nodiscard]] double least_gain() const;
  [[nodiscard]] bool beats_best() const;
  [[nodiscard]] bool has_tested_itself() const;
  void measure_result();
  // Throws a NumericalError unless a converged state is known to be a minimum.
  void require_minimum() const;

  void begin_descent();
  void decide();
  bool is_hopeless();
  void end_descent();
  void end_start();
  void take_best();

  const Stationary& solve_ = stage_.stationary();
  const Model& model_ = hamiltonian_.model;
  Symmetry symmetry_;
  Descent descent_;
  Normalizer normalizer_;
  std::optional<NodeTest> node_test_;
  std::optional<SaddleTest> saddle_test_;
  SaddleTest::Progress test_progress_;

  int phase_ = kDescending;
  int start_ = 0;
  int starts_ = 1;   // known once the first start has ended
  int saddles_ = 0;  // how many this start has left
  bool is_promising_ =
      true;        // whether this start need not be compared with the best before its end
  Result result_;  // of this start's last descent

  std::vector<Field> best_psi_;  // taken once a second start begins
  Result best_;
  int best_start_ = 0;
  Index first_iterations_ = 0;  // those of the first start
};

}  // namespace quench::gpe

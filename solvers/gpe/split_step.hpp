// Strang splitting, with the kinetic factor as a product over axes, K = Kx Ky Kz. Steps take the
// axes in alternating order, so that the sweep at each turn also holds the local factor N:
//
//   [N/2 Kx] [Ky] [Kz N Kz] [Ky] [Kx N Kx] [Ky] ... [Kz N/2]
//
// That is two passes over memory a step in 3D, one in 2D, and one transpose a step over slabs.
// Between steps psi is held open, just before a turn; output closes it on a copy.
#pragma once

#include <array>

#include "solvers/gpe/diagnostics.hpp"
#include "solvers/gpe/interpolation.hpp"

namespace quench::gpe {

class SplitStep final : public Stepper {
 public:
  static constexpr int kFields = 2;

  // The factors about the time t of a turn, as formulas of the carried value.
  struct Factors {
    // A kinetic factor is this base plus one of the two below. The base is 1/n where single
    // precision cannot hold that: the rounded sum would move the norm the same way at every step.
    std::array<double, kAxes> kinetic_base{};
    std::array<formula::Value, kAxes> kinetic_before;  // for the step that ends at t
    std::array<formula::Value, kAxes> kinetic_after;
    formula::Value local_before;  // for the half step that ends at t
    formula::Value local_after;
    formula::Value local_both;
  };
  static Factors tabulate(const Hamiltonian& hamiltonian, const Stage& stage, Tables& tables);

  SplitStep(Domain& domain, const Hamiltonian& hamiltonian, const Stage& stage, Field& psi,
            const Onset& onset);

  [[nodiscard]] Index step() const override { return step_; }
  [[nodiscard]] bool finished() const override { return step_ == stage_.steps; }
  void advance(Index steps) override;
  State state() override;
  Row diagnose(State state) override;
  Interpolation interpolation() override { return cubic_interpolation(domain_, stage_.boundaries); }
  Memory memory() override { return {{{"psi", &psi_}}, {{"is_open", &is_open_}}}; }

 private:
  void prepare_sweeps(const Hamiltonian& hamiltonian);
  void close_into(Field& closed);

  // Which end of the list of axes the turn at the current step is on.
  [[nodiscard]] std::size_t end() const { return step_ % turns_.size(); }

  Domain& domain_;
  const Stage& stage_;
  Field& psi_;
  Tables tables_;
  std::optional<Pass> opening_;
  std::optional<Pass> middle_;
  std::vector<Pass> turns_;  // on the first axis, and on the last if that is another
  std::vector<Pass> closings_;
  Diagnostics diagnostics_;
  Index step_;
  bool is_open_ = false;
};

}  // namespace quench::gpe

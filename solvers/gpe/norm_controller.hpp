// Steers mu so that damping keeps the norm, or each component's. The norm is summed in the sweep at
// each turn, which costs no pass, and what one step gains or loses the next takes back. So the open
// state strays by O(dt^2), which keeps the order, and a closed one is scaled to have no error at
// all. What the deck's loss takes is not given back.
#pragma once

#include "solvers/gpe/hamiltonian.hpp"
#include "solvers/stage/restart_state.hpp"

namespace quench::gpe {

class NormController {
 public:
  // Its scalars are those from `first_scalar` on: mu before a turn, and after it, by group.
  NormController(const Hamiltonian& hamiltonian, const Stage& stage, int first_scalar);

  [[nodiscard]] std::vector<formula::Expr> mu(bool after_turn) const;
  void append_scalars(std::vector<double>& scalars) const;

  // Of the state at a whole step.
  [[nodiscard]] std::vector<Reduction> sums(const Values& psi) const;

  void start(double mu);
  // Takes the sums of the turn at that step.
  void update_mu(std::span<const double> totals, Index step);
  // What each component of a closed state must be multiplied by, given its sums.
  [[nodiscard]] std::vector<double> scales(std::span<const double> totals) const;

  RestartState restart_state();

 private:
  // The components that share a mu.
  struct Group {
    double goal = 0;   // the norm that is due half a step after the last turn, or 0 at the start
    double error = 0;  // at the last turn, in the logarithm of the amplitude
    double given = 0;  // to that logarithm by mu, since then
    double mu_before = 0;
    double mu_after = 0;
  };

  [[nodiscard]] std::size_t group_of(int component) const {
    return groups_.size() > 1 ? component : 0;
  }
  // What a mu of 1 adds to the logarithm in the first half of that step, and in the second.
  [[nodiscard]] std::array<double, 2> gains(Index step) const;

  const Hamiltonian& hamiltonian_;
  const Stage& stage_;
  int first_scalar_;
  std::vector<Group> groups_;
};

}  // namespace quench::gpe

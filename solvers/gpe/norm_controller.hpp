// Steers mu so that damping keeps the norm, or each component's. The norm is summed in the sweep at
// each turn, which costs no pass, and what one step gains or loses the next takes back. So the open
// state strays by O(dt^2), which keeps the order, and a closed one is scaled to have no error at
// all. What the deck's loss takes is not given back.
#pragma once

#include "solvers/exec/results.hpp"
#include "solvers/gpe/hamiltonian.hpp"
#include "solvers/stage/restart_state.hpp"

namespace quench::gpe {

class NormController {
 public:
  NormController(const Hamiltonian& hamiltonian, const Stage& stage);

  // Each component's mu, in the half of the local factor before a whole step or in that after it.
  [[nodiscard]] std::vector<Expr> mu(bool after_step) const;
  void bind_mu(Bindings& bindings) const;

  // The sums over the state at a whole step that update_mu() and scales() need.
  [[nodiscard]] Reductions sums(const Values& psi) const;

  void start(double mu);
  void update_mu(const Results& sums, Index step);

  // What each component of a closed state must be multiplied by, given its sums.
  [[nodiscard]] std::vector<double> scales(const Results& sums) const;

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

  [[nodiscard]] Index group_of(int component) const { return groups_.size() > 1 ? component : 0; }
  // What a mu of 1 adds to the logarithm in the first half of that step, and in the second.
  [[nodiscard]] std::array<double, 2> gains(Index step) const;

  const Hamiltonian& hamiltonian_;
  const Stage& stage_;
  std::vector<Group> groups_;
};

}  // namespace quench::gpe

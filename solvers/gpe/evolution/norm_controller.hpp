// Adjusts mu so that damping conserves the norm, or each component's. The norm is summed once a
// step, in the sweep that applies N, so it costs no extra kernel. What one step gains or loses, the
// next takes back. The open state therefore strays by O(dt^2), which keeps the order, and a closed
// one is scaled to have no error at all. What the deck's loss takes is not given back.
#pragma once

#include "solvers/exec/kernel.hpp"
#include "solvers/exec/member_scalars.hpp"
#include "solvers/gpe/core/hamiltonian.hpp"
#include "solvers/integrators/time_integrator.hpp"

namespace quench::gpe {

class NormController {
 public:
  NormController(Domain& domain, const Hamiltonian& hamiltonian);

  // Each component's mu, in the half of the local factor before a whole step or in that after it.
  [[nodiscard]] std::vector<Expr> mu(bool after_step) const;
  // Adds the present values of mu to `bindings`, which overwrites those of any earlier call.
  void bind_mu(Bindings& bindings);

  // The sums over the state at a whole step that update_mu() and scales() need.
  [[nodiscard]] Reductions sums(const Values& psi) const;

  void start(std::span<const double> mu_of_members);
  void update_mu(const Results& results, const Steps& steps);

  // What each component of a closed state must be multiplied by, given its sums.
  [[nodiscard]] ByMember<std::vector<double>> scales(const Results& sums) const;

  RestartState restart_state();

 private:
  // The components that share a mu.
  struct Group {
    double goal = 0;   // the norm due half a step after the last update, or 0 at the start
    double error = 0;  // in the logarithm of the amplitude, at the last update
    double given = 0;  // what mu has added to that logarithm since the last update
    double mu_before = 0;
    double mu_after = 0;
  };

  [[nodiscard]] Index group_of(int component) const { return count_ > 1 ? component : 0; }
  // What a mu of 1 adds to the logarithm of the amplitude in the first half of the next step, and
  // in the second.
  [[nodiscard]] std::array<double, 2> gains(const Steps& steps) const;

  const Hamiltonian& hamiltonian_;
  Index count_;  // of groups
  ByMember<std::vector<Group>> groups_;
  MemberScalars mu_;  // for each group, before the step and after it
};

}  // namespace quench::gpe

#include "solvers/gpe/norm_controller.hpp"

#include <cmath>

namespace quench::gpe {

using formula::Expr;

namespace {

// The norm, and what the loss alone makes it half a step earlier and later.
enum NormSum : std::uint8_t { kNow, kEarlier, kLater, kNormSums };

}  // namespace

NormController::NormController(const Hamiltonian& hamiltonian, const Stage& stage, int first_scalar)
    : hamiltonian_(hamiltonian), stage_(stage), first_scalar_(first_scalar) {
  const Model& model = hamiltonian.model;
  groups_.resize(model.holds_each_norm() ? model.components() : 1);
}

std::vector<Expr> NormController::mu(bool after_turn) const {
  std::vector<Expr> all(hamiltonian_.components());
  for (int a = 0; a < std::ssize(all); ++a)
    all[a] = Expr::scalar(first_scalar_ + 2 * static_cast<int>(group_of(a)) + (after_turn ? 1 : 0));
  return all;
}

void NormController::append_scalars(std::vector<double>& scalars) const {
  for (const Group& group : groups_)
    scalars.insert(scalars.end(), {group.mu_before, group.mu_after});
}

std::vector<Reduction> NormController::sums(const Values& psi) const {
  const std::vector<Expr> n = densities(psi);
  std::vector<Reduction> all(kNormSums * groups_.size(), {ReduceOp::kSum, 0});
  for (int a = 0; a < std::ssize(n); ++a) {
    const Expr factor =
        Expr::apply(formula::Op::kExp, hamiltonian_.local.loss(a, n) * (stage_.dt() / 2));
    Reduction* const of_group = &all[kNormSums * group_of(a)];
    of_group[kNow].term = of_group[kNow].term + n[a];
    of_group[kEarlier].term = of_group[kEarlier].term + n[a] * factor;
    of_group[kLater].term = of_group[kLater].term + n[a] / factor;
  }
  return all;
}

// Under a damping that is all but 0, it would take a vast mu to correct mere rounding.
std::array<double, 2> NormController::gains(Index step) const {
  const double faintest = hamiltonian_.cache.precision() == Precision::kDouble ? 1e-8 : 1e-5;
  const auto at = [&](double share) {
    const Clock clock = stage_.clock_at(static_cast<double>(step) + share);
    const double damping = frozen(real(hamiltonian_.model.damping), clock).constant();
    return damping < faintest ? 0 : damping * stage_.dt() / (2 * hamiltonian_.model.hbar);
  };
  return {at(0.25), at(0.75)};
}

void NormController::start(double mu) {
  for (Group& group : groups_) group = {.mu_before = mu, .mu_after = mu};
}

void NormController::update_mu(std::span<const double> totals, Index step) {
  const auto [past_first, past_second] = gains(std::max(step - 1, Index{0}));
  const auto [first, second] = gains(step);
  for (Group& group : groups_) {
    const std::span<const double> norm = totals.first(kNormSums);
    totals = totals.subspan(kNormSums);
    if (norm[kNow] == 0) continue;
    const double error = group.goal > 0 ? std::log(norm[kEarlier] / group.goal) / 2 : 0;
    double needed = group.mu_after;  // what would have kept the norm over the last step
    if (group.goal > 0 && past_first + past_second != 0)
      needed = (group.given - (error - group.error)) / (past_first + past_second);
    const double in_first_half = first * group.mu_after;
    const double mu_before =
        second != 0 ? ((first + second) * needed - error - in_first_half) / second : needed;
    group = {norm[kLater] * std::exp(-2 * error), error, in_first_half + second * mu_before,
             mu_before, needed};
  }
}

std::vector<double> NormController::scales(std::span<const double> totals) const {
  std::vector<double> all(hamiltonian_.components(), 1);
  for (int a = 0; a < std::ssize(all); ++a) {
    const double norm = totals[kNormSums * group_of(a) + kEarlier];
    if (norm > 0) all[a] = std::sqrt(groups_[group_of(a)].goal / norm);
  }
  return all;
}

RestartState NormController::restart_state() {
  RestartState memory;
  for (int i = 0; i < std::ssize(groups_); ++i) {
    Group& group = groups_[i];
    const auto name = [&](const char* stem) {
      return component_name(stem, i, static_cast<int>(groups_.size()));
    };
    memory.add({{},
                {{name("norm_goal"), &group.goal},
                 {name("norm_error"), &group.error},
                 {name("norm_given"), &group.given},
                 {name("mu_before"), &group.mu_before},
                 {name("mu_after"), &group.mu_after}}});
  }
  return memory;
}

}  // namespace quench::gpe

#include "solvers/gpe/evolution/norm_controller.hpp"

#include <cmath>

namespace quench::gpe {

namespace {

// Each name has a member for every group. The sums are the norm, and what the loss alone makes
// it half a step earlier and later.
constexpr ResultName kNow{"norm"};
constexpr ResultName kEarlier{"earlier_norm"};
constexpr ResultName kLater{"later_norm"};
constexpr ScalarArg kMuBefore{"mu_before"};
constexpr ScalarArg kMuAfter{"mu_after"};

}  // namespace

NormController::NormController(const Hamiltonian& hamiltonian)
    : hamiltonian_(hamiltonian),
      groups_(hamiltonian.model.holds_each_norm() ? hamiltonian.components() : 1) {}

std::vector<Expr> NormController::mu(bool after_step) const {
  std::vector<Expr> all(hamiltonian_.components());
  for (int a = 0; a < std::ssize(all); ++a)
    all[a] = (after_step ? kMuAfter : kMuBefore)[group_of(a)];
  return all;
}

void NormController::bind_mu(Bindings& bindings) const {
  for (Index i = 0; i < std::ssize(groups_); ++i)
    bindings.add({{kMuBefore[i], groups_[i].mu_before}, {kMuAfter[i], groups_[i].mu_after}});
}

Reductions NormController::sums(const Values& psi) const {
  const std::vector<Expr> n = densities(psi);
  Reductions all;
  for (Index group = 0; group < std::ssize(groups_); ++group) {
    Expr now = 0;
    Expr earlier = 0;
    Expr later = 0;
    for (int a = 0; a < std::ssize(n); ++a) {
      if (group_of(a) != group) continue;
      const Expr factor = Expr::apply(Op::kExp, hamiltonian_.local.loss(a, n) * (kDt / 2));
      now = now + n[a];
      earlier = earlier + n[a] * factor;
      later = later + n[a] / factor;
    }
    all.insert(all.end(), {sum_of(kNow[group], now), sum_of(kEarlier[group], earlier),
                           sum_of(kLater[group], later)});
  }
  return all;
}

// Under a damping that is all but 0, it would take a vast mu to correct mere rounding.
std::array<double, 2> NormController::gains(const Steps& steps) const {
  const double faintest = hamiltonian_.cache.precision() == Precision::kDouble ? 1e-8 : 1e-5;
  const auto at = [&](double share) {
    const double damping = frozen(real(hamiltonian_.model.damping), steps.clock(share)).constant();
    return damping < faintest ? 0 : damping * steps.dt() / (2 * hamiltonian_.model.hbar);
  };
  return {at(0.25), at(0.75)};
}

void NormController::start(double mu) {
  for (Group& group : groups_) group = {.mu_before = mu, .mu_after = mu};
}

void NormController::update_mu(const Results& sums, const Steps& steps) {
  const auto [past_first, past_second] = gains(steps.after(steps.first > 0 ? -1 : 0));
  const auto [first, second] = gains(steps);
  for (Index i = 0; i < std::ssize(groups_); ++i) {
    Group& group = groups_[i];
    if (sums[kNow[i]] == 0) continue;
    const double error = group.goal > 0 ? std::log(sums[kEarlier[i]] / group.goal) / 2 : 0;
    double needed = group.mu_after;  // what would have kept the norm over the last step
    if (group.goal > 0 && past_first + past_second != 0)
      needed = (group.given - (error - group.error)) / (past_first + past_second);
    const double in_first_half = first * group.mu_after;
    const double mu_before =
        second != 0 ? ((first + second) * needed - error - in_first_half) / second : needed;
    group = {sums[kLater[i]] * std::exp(-2 * error), error, in_first_half + second * mu_before,
             mu_before, needed};
  }
}

std::vector<double> NormController::scales(const Results& sums) const {
  std::vector<double> all(hamiltonian_.components(), 1);
  for (int a = 0; a < std::ssize(all); ++a) {
    const double norm = sums[kEarlier[group_of(a)]];
    if (norm > 0) all[a] = std::sqrt(groups_[group_of(a)].goal / norm);
  }
  return all;
}

RestartState NormController::restart_state() {
  RestartState state;
  const auto count = static_cast<int>(groups_.size());
  for (int i = 0; i < count; ++i) {
    state.numbers[component_name("norm_goal", i, count)] = &groups_[i].goal;
    state.numbers[component_name("norm_error", i, count)] = &groups_[i].error;
    state.numbers[component_name("norm_given", i, count)] = &groups_[i].given;
    state.numbers[component_name("mu_before", i, count)] = &groups_[i].mu_before;
    state.numbers[component_name("mu_after", i, count)] = &groups_[i].mu_after;
  }
  return state;
}

}  // namespace quench::gpe

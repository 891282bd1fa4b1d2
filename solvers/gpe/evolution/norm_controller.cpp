#include "solvers/gpe/evolution/norm_controller.hpp"

#include <cmath>

#include "solvers/gpe/core/arguments.hpp"

namespace quench::gpe {

namespace {

// Each name has a member for every group. The sums are the norm, and what the loss alone makes
// it half a step earlier and later.
constexpr ResultName kNow{"norm"};
constexpr ResultName kEarlier{"earlier_norm"};
constexpr ResultName kLater{"later_norm"};

}  // namespace

NormController::NormController(Domain& domain, const Hamiltonian& hamiltonian)
    : hamiltonian_(hamiltonian),
      count_(hamiltonian.model.holds_each_norm() ? hamiltonian.components() : 1),
      groups_(domain.members(), std::vector<Group>(count_)),
      mu_(domain, kMu, 2 * count_) {}

std::vector<Expr> NormController::mu(bool after_step) const {
  std::vector<Expr> all(hamiltonian_.components());
  for (int a = 0; a < std::ssize(all); ++a) all[a] = mu_[2 * group_of(a) + (after_step ? 1 : 0)];
  return all;
}

void NormController::bind_mu(Bindings& bindings) {
  for (Index member = 0; member < std::ssize(groups_); ++member) {
    for (Index i = 0; i < count_; ++i) {
      mu_.value(member, 2 * i) = groups_[member][i].mu_before;
      mu_.value(member, 2 * i + 1) = groups_[member][i].mu_after;
    }
  }
  bindings.add(mu_.bindings());
}

Reductions NormController::sums(const Values& psi) const {
  const std::vector<Expr> n = densities(psi);
  Reductions all;
  for (Index group = 0; group < count_; ++group) {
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

// A very faint damping counts as none, because it would take a vast mu to correct mere rounding.
std::array<double, 2> NormController::gains(const Steps& steps) const {
  const double faintest = hamiltonian_.cache.precision() == Precision::kDouble ? 1e-8 : 1e-5;
  const auto at = [&](double share) {
    const double damping = frozen(real(hamiltonian_.model.damping), steps.clock(share)).constant();
    return damping < faintest ? 0 : damping * steps.dt() / (2 * hamiltonian_.model.hbar);
  };
  return {at(0.25), at(0.75)};
}

void NormController::start(std::span<const double> mu_of_members) {
  for (std::size_t member = 0; const double mu : mu_of_members)
    std::ranges::fill(groups_[member++], Group{.mu_before = mu, .mu_after = mu});
}

void NormController::update_mu(const Results& results, const Steps& steps) {
  const auto [past_first, past_second] = gains(steps.after(steps.first > 0 ? -1 : 0));
  const auto [first, second] = gains(steps);
  for (Index place = 0; place < results.members * count_; ++place) {
    const MemberResults sums = results.of(place / count_);
    const Index i = place % count_;
    Group& group = groups_[sums.member][i];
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

ByMember<std::vector<double>> NormController::scales(const Results& sums) const {
  return sums.each([&](const MemberResults& own) {
    std::vector<double> all(hamiltonian_.components(), 1);
    for (int a = 0; a < std::ssize(all); ++a) {
      const double norm = own[kEarlier[group_of(a)]];
      if (norm > 0) all[a] = std::sqrt(groups_[own.member][group_of(a)].goal / norm);
    }
    return all;
  });
}

RestartState NormController::restart_state() {
  RestartState state;
  for (int i = 0; i < count_; ++i) {
    const auto name = [&](const char* stem) {
      return component_name(stem, i, static_cast<int>(count_));
    };
    for (std::vector<Group>& own : groups_) {
      state.add_member({{name("norm_goal"), &own[i].goal},
                        {name("norm_error"), &own[i].error},
                        {name("norm_given"), &own[i].given},
                        {name("mu_before"), &own[i].mu_before},
                        {name("mu_after"), &own[i].mu_after}});
    }
  }
  return state;
}

}  // namespace quench::gpe

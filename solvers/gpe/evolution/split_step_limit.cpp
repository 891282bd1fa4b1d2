#include "solvers/gpe/evolution/split_step_limit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "solvers/gpe/core/arguments.hpp"
#include "solvers/stage/formula_range.hpp"

namespace quench::gpe {
namespace {

constexpr double kResonantPhase = 0.97 * std::numbers::pi;

constexpr ArrayArg kLimitModes = ArrayArg::field("modes", kComplex);
constexpr ScalarArg kStiffness{"stiffness"};
constexpr ScalarArg kResonantEnergy{"resonant_energy"};  // by halving
constexpr ScalarArg kReached{"reached"};
constexpr ResultName kResonant{"resonant"};  // by halving
constexpr ResultName kDensest{"densest"};
constexpr ResultName kLargestKernel{"largest_kernel"};

// Whether any local term moves a wave to other wavenumbers.
bool scatters(const Model& model) {
  const auto varies = [](const Formula& formula) { return formula.value.uses().axes != 0; };
  return std::ranges::any_of(model.coefficients(), varies) || model.interacts();
}

// The differences of energy across which atoms are exchanged, and which a step takes as a phase
// apart from that exchange. The coupling of two components takes its own diagonal along.
std::vector<Expr> detunings_of(const Model& model) {
  const int count = model.components();
  const auto level = [&](int a) {
    return real(model.potential[a]) + (count > 2 ? real(model.coupling[a][a]) : 0);
  };
  std::vector<Expr> all;
  for (int a = 0; a < count; ++a) {
    for (int b = 0; b < a; ++b) {
      if (!model.coupling[a][b].value.is(0)) all.push_back(level(a) - level(b));
    }
  }
  if (!model.spin_exchange.value.is(0)) all.push_back(level(0) + level(2) - 2 * level(1));
  return all;
}

std::vector<Expr> joined(std::vector<Expr> first, const std::vector<Expr>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// How fast the loss answers to the density, which for a gain includes what will saturate it.
Expr loss_rate(const Hamiltonian& hamiltonian) {
  const int count = hamiltonian.components();
  Expr most = 0;
  for (int a = 0; a < count; ++a) {
    if (!real(hamiltonian.model.loss[a]).uses().data) continue;
    const Expr empty = hamiltonian.local.loss(a, std::vector<Expr>(count, 0));
    const Expr full = hamiltonian.local.loss(a, densities(loads(kPsi, count)));
    most = max(most, max(abs(Value(full - empty)), -empty));
  }
  return most;
}

}  // namespace

SplitStepLimit::SplitStepLimit(Domain& domain, const Stage& stage, const Hamiltonian& hamiltonian)
    : domain_(domain),
      stage_(stage),
      hamiltonian_(hamiltonian),
      potentials_(parts_of(model_.potential)),
      detunings_(detunings_of(model_)),
      time_(joined(potentials_, detunings_), stage),
      resonant_energies_(domain, kResonantEnergy, kHalvings),
      reached_(domain, kReached, 2) {
  if (!stage.evolves()) return;
  if (const Expr rate = loss_rate(hamiltonian); !rate.is(0) && !stage.is_adaptive()) {
    loss_rate_.emplace(domain, KernelSpec{.name = "loss_rate",
                                          .reductions = {max_of(kLargest, rate)},
                                          .cache = &hamiltonian.cache});
  }
  if (!model_.interacts()) return;
  const Values psi = loads(kPsi, model_.components());
  Expr most = 0;
  for (int a = 0; a < model_.components(); ++a)
    most = max(most, hamiltonian.local.magnitude_bound(a, psi));
  Reductions bounds{max_of(kLargest, most + hamiltonian.long_range.dipolar_bound(densities(psi)))};
  if (model_.has_nonlocal()) {
    bounds.insert(bounds.end(), {max_of(kDensest, total_density(psi)),
                                 max_of(kLargestKernel, hamiltonian.long_range.nonlocal_bound())});
  }
  strength_.emplace(
      domain,
      KernelSpec{.name = "split_step_limit", .reductions = bounds, .cache = &hamiltonian.cache});
}

double SplitStepLimit::resonant_dt(double strength) const {
  return kResonantPhase * model_.hbar / (hamiltonian_.kinetic.highest_energy() + 2 * strength);
}

ByMember<double> SplitStepLimit::strengths(const FieldSet& psi, const Clock& clock) {
  if (!strength_) return ByMember<double>(domain_.members());
  return strength_->run({{kPsi, psi}, clock}).results().each([&](const MemberResults& own) {
    const double most =
        own[kLargest] + (model_.has_nonlocal() ? own[kDensest] * own[kLargestKernel] : 0);
    return std::isfinite(most) ? most : 0;  // The diagnostics will name what is not finite.
  });
}

ByMember<bool> SplitStepLimit::can_resonate(const FieldSet& psi, const Steps& next) {
  if (!scatters(model_)) return ByMember<bool>(domain_.members());
  const ByMember<double> most = strengths(psi, next.clock());
  return for_members(domain_.members(),
                     [&](Index member) { return next.dt() > resonant_dt(most[member]); });
}

ByMember<SplitStepLimit::Spectrum> SplitStepLimit::spectra(const FieldSet& psi, double dt,
                                                           std::span<const double> strengths) {
  const Kinetic& kinetic = hamiltonian_.kinetic;
  if (model_.cutoff) {  // A projected gas may well fill all its modes.
    Spectrum full{.kinetic = kinetic.highest_energy() / kKineticSpread};
    full.resonant.fill(1);
    return for_members(domain_.members(), [&](Index /*member*/) { return full; });
  }
  if (!spectrum_) {
    spectrum_.emplace(domain_, "resonant_modes").carry({kPsi.value()}, {kLimitModes});
    Expr k2 = 0;
    for (const int axis : kinetic.axes()) {
      spectrum_->forward(axis, kinetic.basis(axis));
      k2 = k2 + kinetic.wavenumber_squared(axis);
    }
    const Expr power = abs_squared(Value::carried());
    const Expr energy = kStiffness * k2;
    Reductions sums{sum_of(kNorm, power), sum_of(kKinetic, energy * power)};
    for (int i = 0; i < kHalvings; ++i)
      sums.push_back(sum_of(kResonant[i], select(less(energy, resonant_energies_[i]), 0, power)));
    spectrum_->reduce(sums).end();
  }
  for (Index member = 0; member < domain_.members(); ++member) {
    for (int i = 0; i < kHalvings; ++i)
      resonant_energies_.value(member, i) =
          std::ldexp(kResonantPhase * model_.hbar / dt, i) - 2 * strengths[member];
  }
  const Bindings energies = resonant_energies_.bindings();
  Field modes = domain_.make_field(kComplex);
  Results results;
  for (int a = 0; a < model_.components(); ++a) {
    results.add(spectrum_
                    ->run({{kPsi, psi[a]},
                           {kLimitModes, modes},
                           {kStiffness, kinetic.stiffness(a)},
                           energies})
                    .results());
  }
  return results.each([](const MemberResults& sums) {
    Spectrum found;
    if (!(sums[kNorm] > 0)) return found;
    for (int i = 0; i < kHalvings; ++i) found.resonant[i] = sums[kResonant[i]] / sums[kNorm];
    found.kinetic = sums[kKinetic] / sums[kNorm];
    return found;
  });
}

// The less the interactions need to grow to reach the limit, the sooner it is measured again.
double SplitStepLimit::horizon_of(double dt, double strength) const {
  if (!strength_) return StepLimit::kNone;
  const double room = (kResonantPhase * model_.hbar / dt - hamiltonian_.kinetic.highest_energy());
  const double growth = strength > 0 ? room / (2 * strength) : 0;
  return dt * std::clamp(8 * growth * growth, 2 * kShortestHorizon, kLongestHorizon);
}

std::optional<double> SplitStepLimit::harmless_growth(double strength, double wanted,
                                                      double damping, double rotation) const {
  constexpr double kLongRun = 50;  // in e-foldings, after which even rounding has grown
  // Damping takes more from the resonant modes than from any slower ones.
  const double growth =
      std::max(strength / model_.hbar -
                   damping * std::max(kResonantPhase / wanted - 2 * strength / model_.hbar, 0.0),
               0.0);
  if (growth * stage_.duration > kLongRun) return std::nullopt;
  // Under rotation no estimate of the error guards a long step.
  constexpr double kMostTurn = 0.02;
  if (rotation * wanted > kMostTurn && model_.method == Method::kSplitStep && !stage_.is_adaptive())
    return std::nullopt;
  return growth;
}

void SplitStepLimit::relax(StepLimit& limit, const Spectrum& modes, double growth,
                           double wanted) const {
  constexpr double kFoldsUnseen = 2;  // the e-foldings that may pass between two measurements
  constexpr double kFilledShare = 1e-6;
  const double unseen = std::min(kFoldsUnseen, growth * stage_.duration);
  const auto is_empty = [&](double share) { return share * std::exp(2 * unseen) < kFilledShare; };
  const auto halvings = std::ranges::find_if(modes.resonant, is_empty) - modes.resonant.begin();
  const double harmless = std::ldexp(wanted, -static_cast<int>(halvings));
  if (halvings == kHalvings || harmless <= limit.longest) return;
  // A packet must not get far into a sharp potential, which fills the resonant modes, unseen.
  constexpr double kRadiansUnseen = 8;
  limit.longest = limit.advised = harmless;
  limit.horizon = std::min(kFoldsUnseen / growth,
                           std::clamp(kRadiansUnseen * model_.hbar / modes.kinetic,
                                      kShortestHorizon * harmless, 4 * kUsualHorizon * harmless));
}

StepLimit SplitStepLimit::resonance(const FieldSet& psi, const Steps& next, double wanted) {
  if (!scatters(model_)) return {};
  const Clock clock = next.clock();
  ByMember<double> most = strengths(psi, clock);
  const double dt = std::min(wanted, next.dt() > 0 ? next.dt() : wanted);
  const auto horizon_at = [&](double strength) {
    return horizon_of(std::min(dt, resonant_dt(strength)), strength);
  };
  const double horizon = horizon_at(largest_of(most));
  if (std::ranges::any_of(model_.coefficients(),
                          [](const Formula& formula) { return formula.value.uses().scalars; })) {
    const double ahead = std::min(horizon, stage_.duration - clock.stage_time);
    std::ranges::transform(most, strengths(psi, later(clock, ahead)), most.begin(),
                           std::ranges::max);
  }

  const auto limit_at = [&](double strength) {
    StepLimit limit = StepLimit::of(resonant_dt(strength), "resonate");
    limit.horizon = std::min(horizon, horizon_at(strength));
    return limit;
  };
  if (const StepLimit limit = limit_at(largest_of(most)); wanted <= limit.longest) return limit;

  const double damping = frozen(real(model_.damping), clock).constant();
  const auto rotation = range_in_box(real(model_.rotation), stage_, 0, stage_.duration);
  ByMember<Spectrum> modes;  // measured once any member needs them
  StepLimit tightest;
  for (Index member = 0; member < domain_.members(); ++member) {
    StepLimit limit = limit_at(most[member]);
    const std::optional<double> growth =
        wanted <= limit.longest ? std::nullopt
                                : harmless_growth(most[member], wanted, damping,
                                                  std::max(rotation.upper, -rotation.lower));
    if (growth && modes.empty()) modes = spectra(psi, wanted, most);
    if (growth) relax(limit, modes[member], *growth, wanted);
    tightest = member == 0 ? limit : tightest.joined(limit);
  }
  return tightest;
}

StepLimit SplitStepLimit::saturation(const FieldSet& psi, const Steps& next, double wanted) {
  constexpr double kMostChange = 0.3;
  if (!loss_rate_) return {};
  const double rate = largest_of(
      loss_rate_->run({{kPsi, psi}, {kDt, wanted}, next.clock()}).results().all(kLargest));
  if (!std::isfinite(rate)) return {};
  StepLimit limit = StepLimit::of(kMostChange / rate, "be too long for the loss");
  limit.horizon = std::min(kUsualHorizon * wanted, 4 * kShortestHorizon * limit.longest);
  return limit;
}

StepLimit SplitStepLimit::measure(const FieldSet& psi, const Steps& next, double wanted) {
  StepLimit limit = resonance(psi, next, wanted);
  const double within_halo = model_.halo ? model_.halo->longest_dt : StepLimit::kNone;
  for (const StepLimit& other :
       {wrapping(psi, next, wanted, limit.horizon), saturation(psi, next, wanted),
        StepLimit{within_halo, within_halo, "reach beyond the halo"}})
    limit = limit.joined(other);
  limit.advised = std::min(limit.advised, within_halo);
  if (stage_.is_adaptive()) return limit;
  if (limit.longest < std::min(wanted, next.dt()))
    shortest_so_far_ = std::min(shortest_so_far_, limit.advised);
  limit.advised = std::min(limit.advised, shortest_so_far_);
  return limit;
}

RestartState SplitStepLimit::restart_state() {
  return RestartState{.numbers = {{"limit.shortest", &shortest_so_far_}}}.made_optional();
}

std::optional<std::string> SplitStepLimit::advice(const Stage& stage, const Model& model) {
  const double longest =
      kResonantPhase * model.hbar / Kinetic(stage.grid, stage.boundaries, model).highest_energy();
  if (stage.dt() <= longest || !scatters(model)) return std::nullopt;
  return fmt::format(
      "A step above {:.3g}, or less in a dense gas, can resonate on this grid; the run divides dt "
      "if that would matter",
      longest);
}

}  // namespace quench::gpe

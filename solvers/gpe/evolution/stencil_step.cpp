#include "solvers/gpe/evolution/stencil_step.hpp"

#include <algorithm>

#include "solvers/gpe/core/arguments.hpp"
#include "solvers/gpe/evolution/stencil_lag.hpp"
#include "solvers/integrators/method_of_lines.hpp"
#include "solvers/integrators/von_neumann.hpp"

namespace quench::gpe {

namespace {

constexpr ResultName kEnergy{"energy"};  // by component

// H and its parts, acting on psi.
class Operators {
 public:
  Operators(const Stage& stage, const Hamiltonian& hamiltonian)
      : psi(loads(kPsi, hamiltonian.components())), stage_(stage), hamiltonian_(hamiltonian) {}

  [[nodiscard]] Value kinetic(int a) const {
    return psi[a].each_part([&](const Expr& part) {
      return -hamiltonian_.kinetic.stiffness(a) *
             Expr::apply_operator(Op::kSecondDerivative, first_axes(stage_.grid.dimensions), part);
    });
  }

  [[nodiscard]] Value angular_momentum(int a) const {
    if (stage_.grid.dimensions == 1) return 0.0;
    return momentum(a, 0) * Kinetic::lever(0) + momentum(a, 1) * Kinetic::lever(1);
  }

  [[nodiscard]] Value drift(int a) const {
    Value sum = 0;
    for (int axis = 0; axis < stage_.grid.dimensions; ++axis)
      sum = sum - momentum(a, axis) * real(hamiltonian_.model.frame_velocity[axis]);
    return sum;
  }

  // H psi
  [[nodiscard]] Values all() const {
    Values result = hamiltonian_.local.apply(psi);
    for (int a = 0; a < std::ssize(psi); ++a) {
      result[a] = result[a] + kinetic(a) + drift(a) -
                  angular_momentum(a) * real(hamiltonian_.model.rotation);
    }
    return result;
  }

  // The density of <psi|A|psi>, for one of the operators above.
  [[nodiscard]] Expr expectation(Value (Operators::*apply)(int) const) const {
    Expr sum = 0;
    for (int a = 0; a < std::ssize(psi); ++a) sum = sum + real_dot(psi[a], (this->*apply)(a));
    return sum;
  }

  Values psi;

 private:
  // -i hbar dpsi/dx. The difference stops at a wall, because with the ghosts it is not Hermitian.
  [[nodiscard]] Value momentum(int a, int axis) const {
    const auto middle = static_cast<double>(stage_.grid.points[axis] - 1) / 2;
    const Expr inside = stage_.boundaries[axis] == Boundary::kPeriodic
                            ? 1
                            : less(abs(Value(Expr::index(axis) - middle)), middle + 0.5);
    return Value(0, -hamiltonian_.model.hbar) * psi[a].each_part([&](const Expr& part) {
      return Expr::apply_operator(Op::kFirstDerivative, axis_bit(axis), select(inside, part, 0));
    });
  }

  const Stage& stage_;
  const Hamiltonian& hamiltonian_;
};

class StencilKineticDiagnostics final : public KineticDiagnostics {
 public:
  StencilKineticDiagnostics(StencilKernel sums, double cell_volume)
      : sums_(std::move(sums)), cell_volume_(cell_volume) {}

  ByMember<KineticIntegrals> measure(State& state, const Clock& clock) override {
    return sums_.run({{kPsi, state.fields}, clock}).results().each([&](const MemberResults& sums) {
      return KineticIntegrals{.kinetic = sums[kKinetic] * cell_volume_,
                              .angular_momentum = sums[kAngularMomentum] * cell_volume_,
                              .drift = sums[kDrift] * cell_volume_};
    });
  }

 private:
  StencilKernel sums_;
  double cell_volume_;
};

class StencilStep final : public Evolution {
 public:
  StencilStep(Domain& domain, const Stage& stage, const Model& model, FieldSet psi,
              const StartPoint& start, int max_fused_stages)
      : Evolution(domain, stage, model, std::move(psi), start.step),
        system_(stencil_system(stage, model)),
        halos_(domain, periodic_axes(stage.boundaries), psi_.front()->type()),
        integrator_(domain, stage, psi_, fastest_rate_of_differences(stage.grid, system_),
                    [this](const auto&... arguments) { rk4_.value().advance(arguments...); }) {
    hamiltonian_.integrals.prepare(
        sums_by_differences(domain, system_.scheme, system_.complex, halos_));
    const Operators operators(stage, hamiltonian_);
    StencilKernel kinetic =
        summing({sum_of(kKinetic, operators.expectation(&Operators::kinetic)),
                 sum_of(kAngularMomentum, operators.expectation(&Operators::angular_momentum)),
                 sum_of(kDrift, operators.expectation(&Operators::drift))});
    diagnostics_.emplace(
        domain, hamiltonian_,
        std::make_unique<StencilKineticDiagnostics>(std::move(kinetic), stage.grid.cell_volume()));
    if (stage.checks[Check::kSpectralTail])
      tail_.emplace(domain, system_.scheme, system_.complex, halos_);
    if (StencilLag::applies(stage, model))
      lag_.emplace(stage, model,
                   summing(StencilLag::sums(stage, model, operators.psi, operators.all())));
    control_steps_of(integrator_, start);
    if (start.saved != nullptr) restore(domain, *start.saved, restart_state());

    if (!stage.evolves()) return;
    Rk4::StageScalars stage_scalars;
    if (model.holds_norm) {
      Reductions sums;
      for (int a = 0; const Value& h_psi : operators.all()) {
        sums.insert(sums.end(), {sum_of(kEnergy[a], real_dot(operators.psi[a], h_psi)),
                                 sum_of(kNorm[a], abs_squared(operators.psi[a]))});
        ++a;
      }
      expectations_ = summing(sums);
      stage_scalars = std::bind_front(&StencilStep::norm_conserving_mu, this);
    }
    rk4_.emplace(domain, system_, halos_, max_fused_stages, stage_scalars);
  }

  RestartState restart_state() override {
    return integrator_.restart_state(restart_state_of("psi", psi_)).add(control_->restart_state());
  }

 private:
  // Differences move short waves at the wrong speed, so a smooth state may not begin with many,
  // unless the stage is over before their phases have gone astray.
  ByMember<SpectralTail> spectral_tails(std::span<Numbers> memories) override {
    constexpr double kLeastThresholds = 2;
    constexpr double kHarmlessPhase = 60;  // of the shortest wave, for a tail at the threshold
    ByMember<SpectralTail> now = tail_.value().measure(psi_, stage_.clock_at(position()));
    if (!stage_.starts_smooth || step() > 0 || !stage_.evolves()) return now;
    const double most =
        std::max(std::pow(kHarmlessPhase / phase_of_shortest_wave(), 2), kLeastThresholds) *
        stage_.checks[Check::kSpectralTail].value();
    for (std::size_t member = 0; const SpectralTail& own : now)
      remember_first_tail({own.norm, std::min(own.tail, most * own.norm)}, memories[member++]);
    return now;
  }
  ByMember<bool> are_unstable() override { return integrator_.are_unstable(control_->next()); }
  void inspect_method(std::span<Numbers> memories,
                      std::span<std::vector<Finding>> findings) override {
    const Clock clock = stage_.clock_at(position());
    if (lag_)
      lag_->inspect(hamiltonian_.bindings(psi_, clock), clock.stage_time, memories, findings);
  }

  // A kernel of sums whose terms have derivatives.
  StencilKernel summing(Reductions sums) {
    const DifferenceScheme scheme = stencil_scheme(stage_, hamiltonian_.model);
    CoefficientCache none = CoefficientCache::none(domain_);
    Values terms(sums.size());
    std::ranges::transform(sums, terms.begin(), &NamedReduction::term);
    const DiscretizedFormulas discretized = on_stencil(terms, stage_.grid, scheme, none);
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i].term = discretized.values[i].re;
    const Ghosts ghosts{scheme.conditions, std::vector(psi_.size(), kComplex)};
    return {domain_, {{"stencil_sums", {}, sums}, discretized.temporaries}, halos_, &ghosts};
  }

  // mu = <psi|H|psi> / <psi|psi>, with which damping conserves the norm. The sums cover all
  // components, or one at a time if each has its own norm.
  Bindings norm_conserving_mu(std::span<Field* const> psi, const Clock& clock) {
    const Results sums =
        expectations_.value().run(hamiltonian_.bindings({psi.begin(), psi.end()}, clock)).results();
    std::vector<double> mu(psi.size());
    for (Index a = 0; a < std::ssize(mu); ++a) {
      double energy = 0;
      double norm = 0;
      for (Index b = 0; b < std::ssize(mu); ++b) {
        if (b != a && hamiltonian_.model.holds_each_norm()) continue;
        energy += sums[kEnergy[b]];
        norm += sums[kNorm[b]];
      }
      mu[a] = norm > 0 ? energy / norm : 0;
    }
    return {kMu, mu};
  }

  SemiDiscreteSystem system_;
  HaloExchange halos_;
  MethodOfLines integrator_;
  std::optional<StencilKernel> expectations_;  // <psi|H|psi> and the norm, by component
  std::optional<Rk4> rk4_;
  std::optional<DifferenceTail> tail_;
  std::optional<StencilLag> lag_;
};

}  // namespace

DifferenceScheme stencil_scheme(const Stage& stage, const Model& model) {
  FaceConditions walls;
  walls.fill({FaceCondition::Kind::kDirichlet});
  return {model.order, {stage.boundaries, std::vector(model.components(), walls)}};
}

SemiDiscreteSystem stencil_system(const Stage& stage, const Model& model) {
  const Hamiltonian hamiltonian(
      stage, model,
      {stage.grid, Decomposition::in_blocks(stage.grid.points, 1, 0), Precision::kDouble});
  const Operators operators(stage, hamiltonian);
  const Value factor(-real(model.damping) / model.hbar, -1 / model.hbar);
  Values rates = operators.all();
  for (int a = 0; const Value& psi : operators.psi) {
    const Expr mu = model.holds_norm ? kMu[a] : real(model.chemical_potential[a]);
    rates[a] = factor * (rates[a] - psi * mu) -
               psi * (hamiltonian.local.loss(a, densities(operators.psi)) / 2);
    rates[a] =
        rates[a].each_part([&](const Expr& part) { return hamiltonian.integrals.restored(part); });
    ++a;
  }
  return {rates, stencil_scheme(stage, model), std::vector(rates.size(), kComplex)};
}

std::unique_ptr<Stepper> make_stencil_step(Domain& domain, const Stage& stage, const Model& model,
                                           FieldSet psi, const StartPoint& start,
                                           int max_fused_stages) {
  return std::make_unique<StencilStep>(domain, stage, model, std::move(psi), start,
                                       max_fused_stages);
}

}  // namespace quench::gpe

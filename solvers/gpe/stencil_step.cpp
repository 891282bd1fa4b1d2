#include "solvers/gpe/stencil_step.hpp"

#include <algorithm>

#include "solvers/gpe/arguments.hpp"
#include "solvers/gpe/interpolation.hpp"
#include "solvers/integrators/rk4_stability.hpp"

namespace quench::gpe {

using formula::Expr;
using formula::Op;
using formula::Value;

namespace {

// Each name has a member for every component.
constexpr ScalarArg kHoldingMu{"holding_mu"};
constexpr ResultName kEnergies{"energy"};
constexpr ResultName kNorms{"norm"};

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

  [[nodiscard]] Values all() const {
    Values result = hamiltonian_.local.times(psi);
    for (int a = 0; a < std::ssize(psi); ++a) {
      result[a] = result[a] + kinetic(a) + drift(a) -
                  angular_momentum(a) * real(hamiltonian_.model.rotation);
    }
    return result;
  }

  Values psi;

 private:
  // It stops at a wall: reading the ghosts too would leave it not Hermitian.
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

// A stencil of sums whose terms have operators.
StencilKernel summing(Reductions sums, Domain& domain, const Stage& stage, const Model& model,
                      HaloExchange& halos) {
  const DifferenceScheme scheme = stencil_scheme(stage, model);
  CoefficientCache none = CoefficientCache::none(domain);
  Values terms(sums.size());
  std::ranges::transform(sums, terms.begin(), &NamedReduction::term);
  const DiscretizedFormulas discretized(terms, stage.grid, scheme, none);
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i].term = discretized.values[i].re;
  const Ghosts ghosts{scheme.conditions, std::vector(model.components(), kComplex)};
  return {domain, {{"stencil_sums", {}, sums}, discretized.temporaries}, halos, &ghosts};
}

class StencilKineticDiagnostics final : public KineticDiagnostics {
 public:
  StencilKineticDiagnostics(Domain& domain, const Stage& stage, const Hamiltonian& hamiltonian,
                            HaloExchange& halos)
      : cell_volume_(stage.grid.cell_volume()),
        sums_(summing(terms(Operators(stage, hamiltonian)), domain, stage, hamiltonian.model,
                      halos)) {}

  KineticIntegrals measure(State& state, const Clock& clock) override {
    const Results sums = sums_.run({{kPsi, state.fields}, clock}).results();
    return {.kinetic = sums[kKinetic] * cell_volume_,
            .angular_momentum = sums[kAngularMomentum] * cell_volume_,
            .drift = sums[kDrift] * cell_volume_};
  }

 private:
  static constexpr ResultName kKinetic{"kinetic"};
  static constexpr ResultName kAngularMomentum{"angular_momentum"};
  static constexpr ResultName kDrift{"drift"};

  static Reductions terms(const Operators& operators) {
    const auto expectation = [&](Value (Operators::*apply)(int) const) {
      Expr sum = 0;
      for (int a = 0; const Value& psi : operators.psi)
        sum = sum + real_dot(psi, (operators.*apply)(a++));
      return sum;
    };
    return {sum_of(kKinetic, expectation(&Operators::kinetic)),
            sum_of(kAngularMomentum, expectation(&Operators::angular_momentum)),
            sum_of(kDrift, expectation(&Operators::drift))};
  }

  double cell_volume_;
  StencilKernel sums_;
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
    const Expr mu = model.holds_norm ? kHoldingMu[a] : real(model.chemical_potential[a]);
    rates[a] = factor * (rates[a] - psi * mu) -
               psi * (hamiltonian.local.loss(a, densities(operators.psi)) / 2);
    ++a;
  }
  return {rates, stencil_scheme(stage, model), std::vector(rates.size(), kComplex)};
}

StencilStep::StencilStep(Domain& domain, const Stage& stage, const Model& model,
                         std::vector<Field*> psi, const StartPoint& start_point,
                         int max_fused_stages)
    : stage_(stage),
      psi_(std::move(psi)),
      remainders_(domain, psi_),
      hamiltonian_(stage, model, domain),
      halos_(domain, periodic_axes(stage.boundaries), psi_.front()->type()),
      diagnostics_(
          domain, hamiltonian_,
          std::make_unique<StencilKineticDiagnostics>(domain, stage, hamiltonian_, halos_)),
      step_(start_point.step) {
  if (start_point.saved != nullptr) restore(domain, *start_point.saved, restart_state());

  if (stage.steps() == 0) return;
  Rk4::StageScalars stage_scalars;
  if (model.holds_norm) {
    const Operators operators(stage, hamiltonian_);
    Reductions sums;
    for (int a = 0; const Value& applied : operators.all()) {
      sums.insert(sums.end(), {sum_of(kEnergies[a], real_dot(operators.psi[a], applied)),
                               sum_of(kNorms[a], abs_squared(operators.psi[a]))});
      ++a;
    }
    expectations_ = summing(sums, domain, stage, hamiltonian_.model, halos_);
    stage_scalars = std::bind_front(&StencilStep::holding_potentials, this);
  }
  const SemiDiscreteSystem system = stencil_system(stage, model);
  steps_.emplace(domain, stage, system, halos_, max_fused_stages, stage_scalars);
  if (step_ == 0) warnings_ = check_step(domain, stage, system, psi_);
}

Bindings StencilStep::holding_potentials(std::span<Field* const> psi, const Clock& clock) {
  const Results sums = expectations_.value().run({{kPsi, psi}, clock}).results();
  std::vector<double> mu(psi.size());
  for (Index a = 0; a < std::ssize(mu); ++a) {
    double energy = 0;
    double norm = 0;
    for (Index b = 0; b < std::ssize(mu); ++b) {
      if (b != a && hamiltonian_.model.holds_each_norm()) continue;
      energy += sums[kEnergies[b]];
      norm += sums[kNorms[b]];
    }
    mu[a] = norm > 0 ? energy / norm : 0;
  }
  return {kHoldingMu, mu};
}

void StencilStep::advance(Index steps) {
  const Index end = std::min(step_ + steps, stage_.steps());
  if (steps_) steps_->advance(psi_, remainders_.fields(), step_, end);
  step_ = end;
}

DiagnosticsRow StencilStep::diagnose(State state) {
  return diagnostics_.measure(std::move(state), stage_.clock_at(position()));
}

Interpolation StencilStep::interpolation() {
  return cubic_interpolation(stage_.grid, stage_.boundaries, hamiltonian_.components());
}

RestartState StencilStep::restart_state() {
  return remainders_.added_to(restart_state_of("psi", psi_));
}

}  // namespace quench::gpe

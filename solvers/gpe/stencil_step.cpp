#include "solvers/gpe/stencil_step.hpp"

#include <algorithm>

#include "solvers/gpe/interpolation.hpp"
#include "solvers/gpe/slots.hpp"
#include "solvers/integrators/rk4_stability.hpp"

namespace quench::gpe {

using formula::Expr;
using formula::Op;
using formula::Value;

namespace {

// H and its parts, acting on the components in the first slots.
class Operators {
 public:
  Operators(const Stage& stage, const Hamiltonian& hamiltonian)
      : psi(loads({}, 0, hamiltonian.components())), stage_(stage), hamiltonian_(hamiltonian) {}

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

StencilKernel summing(const Values& terms, Domain& domain, const Stage& stage,
                      const Hamiltonian& hamiltonian, HaloExchange& halos) {
  const DifferenceScheme scheme = stencil_scheme(stage, hamiltonian.model);
  CoefficientCache none = CoefficientCache::none(stage.grid, domain.split(), domain.precision());
  const DiscretizedFormulas discretized(terms, stage.grid, scheme, none);
  StencilSpec spec{domain.pointwise(), discretized.temporaries};
  for (const Value& term : discretized.values)
    spec.map.reductions.push_back({ReduceOp::kSum, term.re});
  return {domain, spec, halos, hamiltonian.cache, &scheme.conditions};
}

class StencilKineticDiagnostics final : public KineticDiagnostics {
 public:
  StencilKineticDiagnostics(Domain& domain, const Stage& stage, const Hamiltonian& hamiltonian,
                            HaloExchange& halos)
      : cell_volume_(stage.grid.cell_volume()),
        sums_(summing(terms(Operators(stage, hamiltonian)), domain, stage, hamiltonian, halos)) {}

  KineticIntegrals measure(State& state, const Clock& clock) override {
    const std::vector<double> totals = sums_.run(state.fields, clock).results();
    return {totals[0] * cell_volume_, totals[1] * cell_volume_, totals[2] * cell_volume_};
  }

 private:
  static Values terms(const Operators& operators) {
    Values all(3);
    for (int a = 0; const Value& psi : operators.psi) {
      all[0] = all[0] + real_dot(psi, operators.kinetic(a));
      all[1] = all[1] + real_dot(psi, operators.angular_momentum(a));
      all[2] = all[2] + real_dot(psi, operators.drift(a++));
    }
    return all;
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

SemiDiscreteSystem stencil_system(const Stage& stage, const Model& model, Precision precision) {
  const Hamiltonian hamiltonian(stage, model, Decomposition::in_blocks(stage.grid.points, 1, 0),
                                precision);
  const Operators operators(stage, hamiltonian);
  const Value turn(-real(model.damping) / model.hbar, -1 / model.hbar);
  Values rates = operators.all();
  for (int a = 0; const Value& psi : operators.psi) {
    const Expr mu =
        model.holds_norm ? Expr::scalar(kClockScalars + a) : real(model.chemical_potential[a]);
    rates[a] = turn * (rates[a] - psi * mu) -
               psi * (hamiltonian.local.loss(a, densities(operators.psi)) / 2);
    ++a;
  }
  return {rates, stencil_scheme(stage, model)};
}

StencilStep::StencilStep(Domain& domain, const Stage& stage, const Model& model,
                         std::vector<Field*> psi, const StartPoint& start_point)
    : domain_(domain),
      stage_(stage),
      psi_(std::move(psi)),
      remainders_(domain, model.components()),
      hamiltonian_(stage, model, domain.split(), domain.precision()),
      halos_(domain, periodic_axes(stage.boundaries), domain.field_type()),
      diagnostics_(
          domain, hamiltonian_,
          std::make_unique<StencilKineticDiagnostics>(domain, stage, hamiltonian_, halos_)),
      step_(start_point.step) {
  if (start_point.saved != nullptr) restore(domain, *start_point.saved, restart_state());
  for (Field* field : psi_) field->fresh_halo = 0;  // an earlier stage's walls may differ
  if (stage.steps == 0) return;
  Rk4::StageScalars stage_scalars;
  if (model.holds_norm) {
    const Operators operators(stage, hamiltonian_);
    Values terms;
    for (int a = 0; const Value& applied : operators.all()) {
      terms.insert(terms.end(),
                   {real_dot(operators.psi[a], applied), abs_squared(operators.psi[a])});
      ++a;
    }
    expectations_ = summing(terms, domain, stage, hamiltonian_, halos_);
    stage_scalars = std::bind_front(&StencilStep::holding_potentials, this);
  }
  const SemiDiscreteSystem system = stencil_system(stage, model, domain.precision());
  steps_.emplace(domain, stage, system, Rk4::kStages, stage_scalars);
  if (step_ == 0) warnings_ = check_step(domain, stage, system, psi_);
}

std::vector<double> StencilStep::holding_potentials(std::span<Field* const> psi,
                                                    const Clock& clock) {
  const std::vector<double> sums = expectations_.value().run(psi, clock).results();
  std::vector<double> mu(psi.size());
  for (std::size_t a = 0; a < mu.size(); ++a) {
    double energy = 0;
    double norm = 0;
    for (std::size_t b = 0; b < mu.size(); ++b) {
      if (b != a && hamiltonian_.model.holds_each_norm()) continue;
      energy += sums[2 * b];
      norm += sums[2 * b + 1];
    }
    mu[a] = norm > 0 ? energy / norm : 0;
  }
  return mu;
}

void StencilStep::advance(Index steps) {
  const Index end = std::min(step_ + steps, stage_.steps);
  if (steps_) steps_->advance(psi_, remainders_.fields(), step_, end);
  step_ = end;
}

DiagnosticsRow StencilStep::diagnose(State state) {
  return diagnostics_.measure(std::move(state), stage_.clock_at(position()));
}

Interpolation StencilStep::interpolation() {
  return cubic_interpolation(domain_, stage_.boundaries, hamiltonian_.components());
}

RestartState StencilStep::restart_state() {
  return remainders_.added_to(restart_state_of("psi", psi_), psi_);
}

}  // namespace quench::gpe

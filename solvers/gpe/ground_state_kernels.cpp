#include "solvers/gpe/ground_state_kernels.hpp"

#include <ranges>

#include "solvers/gpe/arguments.hpp"

namespace quench::gpe {

using formula::Expr;
using formula::Op;
using formula::Value;

namespace {

// The sums, named as the members of Expectations, Products and Direction are.
constexpr ResultName kKinetic{"kinetic"};
constexpr ResultName kKineticSquared{"kinetic_squared"};
constexpr ResultName kPsiTPsi{"psi_t_psi"};
constexpr ResultName kPsiPsi{"psi_psi"};
constexpr ResultName kPsiHPsi{"psi_h_psi"};
constexpr ResultName kStrength{"strength"};
constexpr ResultName kRPreviousZ{"r_previous_z"};
constexpr ResultName kRZ{"r_z"};
constexpr ResultName kRDirection{"r_direction"};
constexpr ResultName kPsiZ{"psi_z"};
constexpr ResultName kPsiDirection{"psi_direction"};
constexpr ResultName kZZ{"z_z"};
constexpr ResultName kZTPsi{"z_t_psi"};
constexpr ResultName kDirectionTPsi{"direction_t_psi"};
constexpr ResultName kDD{"d_d"};
constexpr ResultName kDTD{"d_t_d"};
constexpr ResultName kSlope{"slope"};

}  // namespace

GroundStateKernels::Terms GroundStateKernels::plan(Hamiltonian& hamiltonian) {
  const std::vector<double>& mass = hamiltonian.model.mass;
  Terms terms;
  terms.kinetic_energy.resize(mass.size());
  terms.dispersion.resize(mass.size());
  for (int a = 0; a < hamiltonian.components(); ++a) {
    for (const int axis : hamiltonian.kinetic.axes()) {
      terms.kinetic_energy[a][axis] = hamiltonian.cache.cached(hamiltonian.kinetic.energy(axis, a));
      terms.dispersion[a][axis] = hamiltonian.cache.cached(hamiltonian.kinetic.dispersion(axis, a));
    }
  }
  return terms;
}

GroundStateKernels::GroundStateKernels(Domain& domain, Hamiltonian& hamiltonian)
    : domain_(domain), hamiltonian_(hamiltonian), psi_(loads(kPsi, hamiltonian.components())) {
  const Terms terms = plan(hamiltonian);
  const Values trial = combination(kOfPsi, kOfDirection);
  for (int a = 0; a < hamiltonian.components(); ++a) {
    prepare_hamiltonian(a, terms);
    prepare_preconditioner(a, terms);
    prepare_direction(a, terms);
    moves_.emplace_back(
        domain, KernelSpec{"ground_state_move", {{kPsi[a], trial[a]}}, {}, domain.precision()});
  }
  const Expr slope = real_dot(combination(kRateOfPsi, kRateOfDirection), local_image(trial));
  slope_.emplace(domain, KernelSpec{.name = "line_search",
                                    .reductions = {sum_of(kSlope, slope)},
                                    .cache = &hamiltonian.cache});
  if (!hamiltonian.dipoles) return;
  hamiltonian.dipoles->convolve(
      convolution_.emplace(domain, "dipolar_potential", &hamiltonian.cache), 0,
      total_density(trial));
  convolution_->store().end();
}

Values GroundStateKernels::combination(const ScalarArg& of_psi,
                                       const ScalarArg& of_direction) const {
  Values values;
  for (int a = 0; a < hamiltonian_.components(); ++a) {
    values.push_back(psi_[a] * Expr(of_psi[a]) + kDirection[a].value() * Expr(of_direction[a]));
  }
  return values;
}

Expr GroundStateKernels::dipolar_potential() const {
  return hamiltonian_.dipoles ? kDipolarWork.re() : 0;
}

Values GroundStateKernels::local_image(const Values& psi) const {
  Values image = hamiltonian_.local.times(psi);
  for (std::size_t a = 0; a < psi.size(); ++a) image[a] = image[a] + psi[a] * dipolar_potential();
  return image;
}

// From the last axis to the first, where the preconditioner starts.
void GroundStateKernels::prepare_hamiltonian(int a, const Terms& terms) {
  const Kinetic& kinetic = hamiltonian_.kinetic;
  const Value carried = Value::carried();
  SpectralPipeline& pipeline =
      hamiltonians_.emplace_back(domain_, "hamiltonian", &hamiltonian_.cache);
  for (const int axis : std::views::reverse(kinetic.axes())) {
    const Expr power = abs_squared(carried) * (1 / kinetic.points(axis));
    const Expr& energy = terms.kinetic_energy[a][axis];
    const Expr& dispersion = terms.dispersion[a][axis];
    pipeline.carry({psi_[a]}, {kHPsi[a]}).forward(axis, kinetic.basis(axis));
    pipeline.reduce({sum_of(kKinetic, energy * power),
                     sum_of(kKineticSquared, energy * (energy * power)),
                     sum_of(kPsiTPsi, dispersion * power)});
    pipeline.multiply({dispersion * (1 / kinetic.points(axis))}).inverse(axis, kinetic.basis(axis));
    if (axis != kinetic.axes().back()) pipeline.assign({carried + kHPsi[a].value()});
    if (axis == kinetic.axes().front()) {
      const Expr n = abs_squared(psi_[a]);
      const Expr strength = hamiltonian_.local.strength(a, psi_) + abs(Value(dipolar_potential()));
      pipeline.assign({carried + local_image(psi_)[a]});
      pipeline.reduce({sum_of(kPsiPsi, n), sum_of(kPsiHPsi, real_dot(psi_[a], carried)),
                       sum_of(kStrength, strength * n)});
    }
    pipeline.store().end();
  }
}

void GroundStateKernels::prepare_preconditioner(int a, const Terms& terms) {
  const Kinetic& kinetic = hamiltonian_.kinetic;
  const LocalTerms& local = hamiltonian_.local;
  const Value z = Value::carried();
  const Value direction = kDirection[a].value();
  const Value h_psi = kHPsi[a].value();
  const Expr alpha = kAlpha;
  const Expr mu = kMu[a];
  const Value r = h_psi - psi_[a] * mu;
  const Value t_psi = h_psi - local_image(psi_)[a];
  const Expr excess = max(
      local.mean_field(a, densities(psi_)) + local.coupling(a, a).re + dipolar_potential() - mu, 0);
  const Expr w = Expr::apply(Op::kSqrt, alpha / (alpha + excess));
  Expr stiffness = alpha;
  for (const int axis : kinetic.axes()) stiffness = stiffness + terms.kinetic_energy[a][axis];

  SpectralPipeline& pipeline =
      preconditioners_.emplace_back(domain_, "preconditioner", &hamiltonian_.cache);
  pipeline.carry({r}, {kZ[a]})
      .reduce({sum_of(kRPreviousZ, real_dot(z, kZ[a].value()))})
      .multiply({w});
  for (const int axis : kinetic.axes()) pipeline.forward(axis, kinetic.basis(axis));
  pipeline.multiply({(1 / static_cast<double>(domain_.grid().whole().points())) / stiffness});
  for (const int axis : std::views::reverse(kinetic.axes()))
    pipeline.inverse(axis, kinetic.basis(axis));
  pipeline.multiply({w}).reduce(
      {sum_of(kRZ, real_dot(r, z)), sum_of(kRDirection, real_dot(r, direction)),
       sum_of(kPsiZ, real_dot(psi_[a], z)), sum_of(kPsiDirection, real_dot(psi_[a], direction)),
       sum_of(kZZ, abs_squared(z)), sum_of(kZTPsi, real_dot(t_psi, z)),
       sum_of(kDirectionTPsi, real_dot(t_psi, direction))});
  pipeline.store().end();
}

void GroundStateKernels::prepare_direction(int a, const Terms& terms) {
  const Kinetic& kinetic = hamiltonian_.kinetic;
  const std::vector storage{kDirection[a]};
  const Expr power = abs_squared(Value::carried());
  SpectralPipeline& pipeline =
      directions_.emplace_back(domain_, "update_direction", &hamiltonian_.cache);
  for (const int axis : kinetic.axes()) {
    if (axis == kinetic.axes().front()) {
      pipeline.carry({combination(kOfPsi, kOfDirection)[a] - kZ[a].value()}, storage);
      pipeline.reduce({sum_of(kDD, power)}).store();
    } else {
      pipeline.load(storage);
    }
    pipeline.forward(axis, kinetic.basis(axis));
    pipeline.reduce({sum_of(kDTD, terms.dispersion[a][axis] * (1 / kinetic.points(axis)) * power)})
        .end();
  }
}

void GroundStateKernels::convolve(const Bindings& bindings) {
  if (convolution_) convolution_->run(bindings);
}

GroundStateKernels::Expectations GroundStateKernels::apply_hamiltonian(int component,
                                                                       const Bindings& bindings) {
  const Results sums = hamiltonians_[component].run(bindings).results();
  return {.kinetic = sums[kKinetic],
          .kinetic_squared = sums[kKineticSquared],
          .psi_t_psi = sums[kPsiTPsi],
          .psi_psi = sums[kPsiPsi],
          .psi_h_psi = sums[kPsiHPsi],
          .strength = sums[kStrength]};
}

GroundStateKernels::Products GroundStateKernels::precondition(int component,
                                                              const Bindings& bindings) {
  const Results sums = preconditioners_[component].run(bindings).results();
  return {.r_previous_z = sums[kRPreviousZ],
          .r_z = sums[kRZ],
          .r_direction = sums[kRDirection],
          .psi_z = sums[kPsiZ],
          .psi_direction = sums[kPsiDirection],
          .z_z = sums[kZZ],
          .z_t_psi = sums[kZTPsi],
          .direction_t_psi = sums[kDirectionTPsi]};
}

GroundStateKernels::Direction GroundStateKernels::update_direction(int component,
                                                                   const Bindings& bindings) {
  const Results sums = directions_[component].run(bindings).results();
  return {.d_d = sums[kDD], .d_t_d = sums[kDTD]};
}

double GroundStateKernels::slope(const Bindings& bindings) {
  return slope_.value().run(bindings).results()[kSlope];
}

}  // namespace quench::gpe

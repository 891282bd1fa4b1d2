#include "solvers/gpe/ground_state_kernels.hpp"

#include <ranges>

#include "solvers/gpe/slots.hpp"

namespace quench::gpe {

using formula::Expr;
using formula::Op;
using formula::Value;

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
    : domain_(domain),
      hamiltonian_(hamiltonian),
      psi_(loads(domain.field_type(), kPsi, hamiltonian.components())) {
  const Terms terms = plan(hamiltonian);
  const Values trial = combination(kOfPsi, kOfDirection);
  for (int a = 0; a < hamiltonian.components(); ++a) {
    prepare_hamiltonian(a, terms);
    prepare_preconditioner(a, terms);
    prepare_turn(a, terms);
    PointwiseSpec move = domain.pointwise(domain.precision());
    move.outputs = {{slot(kPsi, a), trial[a]}};
    moves_.emplace_back(domain, move);
  }
  PointwiseSpec slope = domain.pointwise();
  slope.reductions =
      sums({real_dot(combination(kRateOfPsi, kRateOfDirection), local_image(trial))});
  slope_.emplace(domain, slope, &hamiltonian.cache);
  if (!hamiltonian.dipoles) return;
  hamiltonian.dipoles->convolve(convolution_.emplace(domain, &hamiltonian.cache), 0,
                                total_density(trial));
  convolution_->store().end();
}

Values GroundStateKernels::combination(Scalar of_psi, Scalar of_direction) const {
  Values values;
  for (int a = 0; a < hamiltonian_.components(); ++a) {
    values.push_back(psi_[a] * Expr::scalar(scalar(a, of_psi)) +
                     domain_.field(slot(kDirection, a)) * Expr::scalar(scalar(a, of_direction)));
  }
  return values;
}

Expr GroundStateKernels::dipolar_potential() const {
  return hamiltonian_.dipoles ? domain_.field(kFirstWorkSlot).re : 0;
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
  SpectralPipeline& pipeline = hamiltonians_.emplace_back(domain_, &hamiltonian_.cache);
  for (const int axis : std::views::reverse(kinetic.axes())) {
    const Expr power = abs_squared(carried) * (1 / kinetic.points(axis));
    const Expr& energy = terms.kinetic_energy[a][axis];
    const Expr& dispersion = terms.dispersion[a][axis];
    pipeline.carry({psi_[a]}, {slot(kHPsi, a)}).forward(axis, kinetic.basis(axis));
    pipeline.reduce(sums({energy * power, energy * (energy * power), dispersion * power}));
    pipeline.multiply({dispersion * (1 / kinetic.points(axis))}).inverse(axis, kinetic.basis(axis));
    if (axis != kinetic.axes().back()) pipeline.assign({carried + domain_.field(slot(kHPsi, a))});
    if (axis == kinetic.axes().front()) {
      const Expr n = abs_squared(psi_[a]);
      const Expr strength = hamiltonian_.local.strength(a, psi_) + abs(Value(dipolar_potential()));
      pipeline.assign({carried + local_image(psi_)[a]});
      pipeline.reduce(sums({n, real_dot(psi_[a], carried), strength * n}));
    }
    pipeline.store().end();
  }
}

void GroundStateKernels::prepare_preconditioner(int a, const Terms& terms) {
  const Kinetic& kinetic = hamiltonian_.kinetic;
  const LocalTerms& local = hamiltonian_.local;
  const Value z = Value::carried();
  const Value direction = domain_.field(slot(kDirection, a));
  const Value h_psi = domain_.field(slot(kHPsi, a));
  const Expr alpha = Expr::scalar(kAlpha);
  const Expr mu = Expr::scalar(scalar(a, kMu));
  const Value r = h_psi - psi_[a] * mu;
  const Value t_psi = h_psi - local_image(psi_)[a];
  const Expr excess = max(
      local.mean_field(a, densities(psi_)) + local.coupling(a, a).re + dipolar_potential() - mu, 0);
  const Expr w = Expr::apply(Op::kSqrt, alpha / (alpha + excess));
  Expr stiffness = alpha;
  for (const int axis : kinetic.axes()) stiffness = stiffness + terms.kinetic_energy[a][axis];

  SpectralPipeline& pipeline = preconditioners_.emplace_back(domain_, &hamiltonian_.cache);
  pipeline.carry({r}, {slot(kZ, a)})
      .reduce(sums({real_dot(z, domain_.field(slot(kZ, a)))}))
      .multiply({w});
  for (const int axis : kinetic.axes()) pipeline.forward(axis, kinetic.basis(axis));
  pipeline.multiply({(1 / static_cast<double>(domain_.grid().whole().points())) / stiffness});
  for (const int axis : std::views::reverse(kinetic.axes()))
    pipeline.inverse(axis, kinetic.basis(axis));
  pipeline.multiply({w}).reduce(sums({real_dot(r, z), real_dot(r, direction), real_dot(psi_[a], z),
                                      real_dot(psi_[a], direction), abs_squared(z),
                                      real_dot(t_psi, z), real_dot(t_psi, direction)}));
  pipeline.store().end();
}

void GroundStateKernels::prepare_turn(int a, const Terms& terms) {
  const Kinetic& kinetic = hamiltonian_.kinetic;
  const std::vector home{slot(kDirection, a)};
  const Expr power = abs_squared(Value::carried());
  SpectralPipeline& pipeline = turns_.emplace_back(domain_, &hamiltonian_.cache);
  for (const int axis : kinetic.axes()) {
    if (axis == kinetic.axes().front()) {
      pipeline.carry({combination(kOfPsi, kOfDirection)[a] - domain_.field(slot(kZ, a))}, home);
      pipeline.reduce(sums({power})).store();
    } else {
      pipeline.load(home);
    }
    pipeline.forward(axis, kinetic.basis(axis));
    pipeline.reduce(sums({terms.dispersion[a][axis] * (1 / kinetic.points(axis)) * power})).end();
  }
}

void GroundStateKernels::convolve(const Inputs& inputs) {
  if (convolution_) convolution_->run(inputs.fields, inputs.scalars);
}

GroundStateKernels::Expectations GroundStateKernels::apply_hamiltonian(int component,
                                                                       const Inputs& inputs) {
  hamiltonians_[component].run(inputs.fields, inputs.scalars);
  const std::vector<double> totals = hamiltonians_[component].results();
  const std::span<const double> local = std::span(totals).last(3);
  Expectations found{0, 0, 0, local[0], local[1], local[2]};
  for (std::size_t i = 0; i + local.size() < totals.size(); i += 3) {
    found.kinetic += totals[i];
    found.kinetic_squared += totals[i + 1];
    found.psi_t_psi += totals[i + 2];
  }
  return found;
}

GroundStateKernels::Products GroundStateKernels::precondition(int component, const Inputs& inputs) {
  preconditioners_[component].run(inputs.fields, inputs.scalars);
  const std::vector<double> t = preconditioners_[component].results();
  return {t[0], t[1], t[2], t[3], t[4], t[5], t[6], t[7]};
}

GroundStateKernels::Direction GroundStateKernels::turn(int component, const Inputs& inputs) {
  turns_[component].run(inputs.fields, inputs.scalars);
  const std::vector<double> totals = turns_[component].results();
  return {totals.front(), std::accumulate(totals.begin() + 1, totals.end(), 0.0)};
}

double GroundStateKernels::slope(const Inputs& inputs) {
  return slope_.value().run(inputs.fields, inputs.scalars).results().front();
}

}  // namespace quench::gpe

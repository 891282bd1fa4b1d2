#include "solvers/gpe/ground_state/ground_state_kernels.hpp"

#include <ranges>

#include "kernels/formula/calculus.hpp"
#include "solvers/gpe/core/arguments.hpp"

namespace quench::gpe {

Value change_along(const ArrayArg& direction, const Value& formula) {
  const auto of_leaf = [&](const Expr& leaf) {
    if (!kPsi.is_loaded_by(leaf)) return Expr(0);
    return direction[ArgName::of(leaf).index].load(leaf.leaf().re_or_im);
  };
  return formula.each_part([&](const Expr& part) { return differential(part, of_leaf); });
}

std::vector<GroundStateKernels::Terms> GroundStateKernels::plan(Hamiltonian& hamiltonian) {
  std::vector<Terms> terms(hamiltonian.components());
  for (int a = 0; a < hamiltonian.components(); ++a) {
    for (const int axis : hamiltonian.kinetic.axes()) {
      terms[a].kinetic_energy[axis] = hamiltonian.cache.cached(hamiltonian.kinetic.energy(axis, a));
      terms[a].dispersion[axis] = hamiltonian.cache.cached(hamiltonian.kinetic.dispersion(axis, a));
    }
  }
  return terms;
}

GroundStateKernels::GroundStateKernels(Domain& domain, Hamiltonian& hamiltonian,
                                       const Symmetry& symmetry)
    : hamiltonian_(hamiltonian),
      terms_(plan(hamiltonian)),
      psi_(loads(kPsi, hamiltonian.components())) {
  const CoefficientCache* const cache = &hamiltonian.cache;
  const Values trial = combination(kOfPsi, kOfDirection);
  for (int a = 0; a < hamiltonian.components(); ++a) {
    prepare_hamiltonian(apply_hamiltonian.emplace_back(domain, "hamiltonian", cache), a);
    prepare_preconditioner(precondition.emplace_back(domain, "preconditioner", cache), a, symmetry,
                           domain.grid());
    prepare_direction(update_direction.emplace_back(domain, "update_direction", cache), a);
    move.emplace_back(
        domain, KernelSpec{"ground_state_move", {{kPsi[a], trial[a]}}, {}, domain.precision()});
  }
  const Expr term = real_dot(combination(kRateOfPsi, kRateOfDirection), local_image(trial));
  slope.emplace(
      domain,
      KernelSpec{.name = "line_search", .reductions = {sum_of(kSlope, term)}, .cache = cache});
  if (long_range_.empty()) return;
  convolve.emplace(domain, "long_range_potential", cache);
  long_range_.convolve(*convolve, 0, densities(trial));
  convolve->store().end();
}

Values GroundStateKernels::combination(const ScalarArg& of_psi,
                                       const ScalarArg& of_direction) const {
  Values values;
  for (int a = 0; a < hamiltonian_.components(); ++a)
    values.push_back(psi_[a] * Expr(of_psi[a]) + kDirection[a].value() * Expr(of_direction[a]));
  return values;
}

Values GroundStateKernels::local_image(const Values& psi) const {
  Values image = hamiltonian_.local.apply(psi);
  for (int a = 0; a < std::ssize(psi); ++a) image[a] = image[a] + psi[a] * long_range_.potential(a);
  return image;
}

// T is a sum over axes. They go from the last to the first, where the preconditioner starts.
void GroundStateKernels::apply_kinetic(SpectralPipeline& pipeline, int a,
                                       const ArrayArg& source) const {
  const Terms& terms = terms_[a];
  const Value carried = Value::carried();
  for (const int axis : std::views::reverse(kinetic_.axes())) {
    const Expr power = abs_squared(carried) * (1 / kinetic_.points(axis));
    const Expr& energy = terms.kinetic_energy[axis];
    const Expr& dispersion = terms.dispersion[axis];
    pipeline.carry({source[a].value()}, {kHPsi[a]}).forward(axis, kinetic_.basis(axis));
    pipeline.reduce({sum_of(kKinetic, energy * power),
                     sum_of(kKineticSquared, energy * (energy * power)),
                     sum_of(kPsiTPsi, dispersion * power)});
    pipeline.multiply({dispersion * (1 / kinetic_.points(axis))})
        .inverse(axis, kinetic_.basis(axis));
    if (axis != kinetic_.axes().back()) pipeline.assign({carried + kHPsi[a].value()});
    if (axis != kinetic_.axes().front()) pipeline.store().end();
  }
}

// H psi = T psi + the local terms
void GroundStateKernels::prepare_hamiltonian(SpectralPipeline& pipeline, int a) const {
  const Value carried = Value::carried();
  apply_kinetic(pipeline, a, kPsi);
  const Expr n = abs_squared(psi_[a]);
  const Expr strength =
      hamiltonian_.local.magnitude_bound(a, psi_) + abs(Value(long_range_.potential(a)));
  pipeline.assign({carried + local_image(psi_)[a]});
  pipeline.reduce({sum_of(kPsiPsi, n), sum_of(kPsiHPsi, real_dot(psi_[a], carried)),
                   sum_of(kStrength, strength * n)});
  pipeline.store().end();
}

// z = W (alpha + k^2/2m)^-1 W r, with W^2 = alpha / (alpha + max(local energy - mu, 0)).
void GroundStateKernels::prepare_preconditioner(SpectralPipeline& pipeline, int a,
                                                const Symmetry& symmetry, const Grid& grid) const {
  const Terms& terms = terms_[a];
  const LocalTerms& local = hamiltonian_.local;
  const Value z = Value::carried();
  const Value direction = kDirection[a].value();
  const Value h_psi = kHPsi[a].value();
  const Expr alpha = kAlpha;
  const Expr mu = kMu[a];
  const Value whole_r = h_psi - psi_[a] * Expr(kMultiplier[a]);
  const Value r = with_winding(symmetry, a, grid, whole_r);
  const Expr held_back = symmetry.has_winding ? abs_squared(whole_r - r) : 0;
  const Value t_psi = h_psi - local_image(psi_)[a];
  const Expr excess = max(local.mean_field(a, densities(psi_)) + local.coupling(a, a).re +
                              long_range_.potential(a) - mu,
                          0);
  const Expr w = Expr::apply(Op::kSqrt, alpha / (alpha + excess));
  Expr stiffness = alpha;
  for (const int axis : kinetic_.axes()) stiffness = stiffness + terms.kinetic_energy[axis];

  pipeline.carry({r}, {kZ[a]})
      .reduce({sum_of(kRPreviousZ, real_dot(z, kZ[a].value())), sum_of(kHeldBack, held_back)})
      .multiply({w});
  for (const int axis : kinetic_.axes()) pipeline.forward(axis, kinetic_.basis(axis));
  pipeline.multiply({(1 / kinetic_.all_points()) / stiffness});
  for (const int axis : std::views::reverse(kinetic_.axes()))
    pipeline.inverse(axis, kinetic_.basis(axis));
  pipeline.multiply({w});
  if (symmetry.has_winding) pipeline.assign({with_winding(symmetry, a, grid, z)});
  if (symmetry.reflected_axes() != 0)
    keep_parities(pipeline.store().end().load({kZ[a]}), symmetry, a, grid);
  pipeline.reduce({sum_of(kRZ, real_dot(r, z)), sum_of(kRDirection, real_dot(r, direction)),
                   sum_of(kPsiZ, real_dot(psi_[a], z)),
                   sum_of(kPsiDirection, real_dot(psi_[a], direction)), sum_of(kZZ, abs_squared(z)),
                   sum_of(kZTPsi, real_dot(t_psi, z)),
                   sum_of(kDirectionTPsi, real_dot(t_psi, direction))});
  pipeline.store().end();
}

// d = of_psi psi + of_direction d - z, and the sums <d|d> and <d|T|d>.
void GroundStateKernels::prepare_direction(SpectralPipeline& pipeline, int a) const {
  const Terms& terms = terms_[a];
  const std::vector storage{kDirection[a]};
  const Expr power = abs_squared(Value::carried());
  for (const int axis : kinetic_.axes()) {
    if (axis == kinetic_.axes().front()) {
      pipeline.carry({combination(kOfPsi, kOfDirection)[a] - kZ[a].value()}, storage);
      pipeline.reduce({sum_of(kDD, power)}).store();
    } else {
      pipeline.load(storage);
    }
    pipeline.forward(axis, kinetic_.basis(axis));
    pipeline.reduce({sum_of(kDTD, terms.dispersion[axis] * (1 / kinetic_.points(axis)) * power)})
        .end();
  }
}

}  // namespace quench::gpe

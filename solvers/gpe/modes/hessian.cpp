#include "solvers/gpe/modes/hessian.hpp"

#include <cmath>
#include <numeric>
#include <ranges>

#include "solvers/gpe/core/arguments.hpp"
#include "solvers/gpe/modes/chemical_potentials.hpp"

namespace quench::gpe {
namespace {

constexpr ArrayArg kChange = ArrayArg::field("change", kComplex);
constexpr ArrayArg kImage = ArrayArg::field("image", kComplex);
constexpr ArrayArg kStatePotential = ArrayArg::field("state_potential", kComplex);

constexpr ScalarArg kPerUnit{"per_unit"};  // 1 over the unit of energy
constexpr ScalarArg kHessianShift{"shift"};

constexpr ResultName kChangeImage{"change_image"};

void end_with_product(SpectralPipeline& pipeline, int a) {
  pipeline.reduce({sum_of(kChangeImage, real_dot(kChange[a].value(), Value::carried()))});
  pipeline.store().end();
}

// Runs each component's pipeline, and adds up their products.
double run_all(std::span<SpectralPipeline> pipelines, const Bindings& bindings) {
  for (SpectralPipeline& pipeline : pipelines) pipeline.run(bindings);
  double sum = 0;
  for (const SpectralPipeline& pipeline : pipelines) sum += pipeline.results()[kChangeImage];
  return sum;
}

}  // namespace

int Hessian::own_fields(const Stage& stage, const Model& model) {
  return (model.has_long_range() ? 2 : 1) * model.components() +
         LongRange::work_fields(stage, model);
}

Hessian::Hessian(BlockAlgebra& algebra, Hamiltonian& hamiltonian)
    : algebra_(algebra),
      hamiltonian_(hamiltonian),
      terms_(GroundStateKernels::plan(hamiltonian)),
      potential_(make_potential()) {
  const LongRange& long_range = hamiltonian.long_range;
  const CoefficientCache* const cache = &hamiltonian.cache;
  const Values state = loads(kPsi, hamiltonian.components());
  const Values d = loads(kChange, hamiltonian.components());
  const Values local = hamiltonian.local.apply(state);
  const Value carried = Value::carried();
  const Expr per_unit = kPerUnit;
  KernelSpec keep{.name = "keep_long_range", .cache = cache};
  std::vector<Expr> density_changes;
  for (int a = 0; a < hamiltonian.components(); ++a) {
    const Expr potential = long_range.empty() ? 0 : kStatePotential[a].re();
    keep.outputs.push_back({kStatePotential[a], Value(long_range.potential(a) * per_unit, 0)});
    density_changes.push_back(2 * real_dot(state[a], d[a]));

    // image = H psi, for d = psi. The sweeps before the last are those of A d, so under one name
    // they are compiled once.
    SpectralPipeline& whole = apply_hamiltonian_.emplace_back(domain_, "hessian", cache);
    add_kinetic(whole, a);
    end_with_product(whole.assign({carried + local[a] * per_unit + state[a] * potential}), a);

    // image = (T + the long-range potential - mu + shift) d + the change of the local terms + the
    // change of the long-range potential times psi
    SpectralPipeline& linear = apply_.emplace_back(domain_, "hessian", cache);
    add_kinetic(linear, a);
    const Value of_change = change_along(kChange, local[a]) + state[a] * long_range.potential(a);
    linear.assign({carried + of_change * per_unit + d[a] * (potential - kMu[a] + kHessianShift)});
    end_with_product(linear, a);

    prepare_preconditioner(precondition_.emplace_back(domain_, "mode_preconditioner", cache), a,
                           potential);
  }
  if (long_range.empty()) return;
  keep_long_range_.emplace(domain_, keep);
  long_range.convolve(convolve_state_.emplace(domain_, "long_range", cache), 0, densities(state));
  convolve_state_->store().end();
  long_range.convolve(convolve_change_.emplace(domain_, "long_range", cache), 0, density_changes);
  convolve_change_->store().end();
}

// Leaves the pipeline carrying T d, which is a sum over the axes.
void Hessian::add_kinetic(SpectralPipeline& pipeline, int a) const {
  const Kinetic& kinetic = hamiltonian_.kinetic;
  for (const int axis : std::views::reverse(kinetic.axes())) {
    pipeline.carry({kChange[a].value()}, {kImage[a]}).forward(axis, kinetic.basis(axis));
    pipeline.multiply({terms_[a].dispersion[axis] * (kPerUnit * (1 / kinetic.points(axis)))});
    pipeline.inverse(axis, kinetic.basis(axis));
    if (axis != kinetic.axes().back()) pipeline.assign({Value::carried() + kImage[a].value()});
    if (axis != kinetic.axes().front()) pipeline.store().end();
  }
}

// image = W (alpha + k^2/2m)^-1 W d, with W^2 = alpha / (alpha + max(local energy - mu, 0)) and
// alpha = 1 + shift, as for a ground state.
void Hessian::prepare_preconditioner(SpectralPipeline& pipeline, int a,
                                     const Expr& potential) const {
  const Kinetic& kinetic = hamiltonian_.kinetic;
  const LocalTerms& local = hamiltonian_.local;
  const Expr alpha = 1 + Expr(kHessianShift);
  const Expr energy = local.mean_field(a, densities(loads(kPsi, hamiltonian_.components()))) +
                      local.coupling(a, a).re;
  const Expr excess = max(energy * kPerUnit + potential - kMu[a], 0);
  const Expr w = Expr::apply(Op::kSqrt, alpha / (alpha + excess));
  Expr stiffness = 0;
  for (const int axis : kinetic.axes()) stiffness = stiffness + terms_[a].kinetic_energy[axis];

  pipeline.carry({kChange[a].value() * w}, {kImage[a]});
  for (const int axis : kinetic.axes()) pipeline.forward(axis, kinetic.basis(axis));
  pipeline.multiply({(1 / kinetic.all_points()) / (alpha + stiffness * kPerUnit)});
  for (const int axis : std::views::reverse(kinetic.axes()))
    pipeline.inverse(axis, kinetic.basis(axis));
  end_with_product(pipeline.multiply({w}), a);
}

Bindings Hessian::bindings(double shift) {
  return {{kPsi, psi_},
          {kStatePotential, pointers(potential_)},
          {kMu, mu_},
          {kPerUnit, 1 / unit_},
          {kHessianShift, shift}};
}

Vector Hessian::make_potential() const {
  return hamiltonian_.long_range.empty() ? Vector() : algebra_.make();
}

void Hessian::keep_long_range(const Bindings& state) {
  if (!convolve_state_) return;
  Vector work = domain_.make_fields(hamiltonian_.long_range.work_fields(), kComplex);
  const Bindings all{state, bindings(0), {kLongRangeWork, pointers(work)}};
  convolve_state_->run(all);
  keep_long_range_->run(all);
}

void Hessian::apply_hamiltonian(const FieldSet& state, const FieldSet& image) {
  Vector potential = make_potential();
  const Bindings own{
      {kPsi, state}, {kChange, state}, {kImage, image}, {kStatePotential, pointers(potential)}};
  keep_long_range(own);
  run_all(apply_hamiltonian_, {own, bindings(0)});
}

Vector Hessian::smooth_noise() {
  constexpr int kSmoothings = 3;
  Vector vector = algebra_.noise();
  Vector other = algebra_.make();
  for (int pass = 0; pass < kSmoothings; ++pass) {
    precondition(pointers(vector), pointers(other), 0);
    vector.swap(other);
  }
  return vector;
}

double Hessian::begin(const FieldSet& psi, double unit) {
  unit_ = unit;
  algebra_.assign(psi_, 1, psi);
  Vector r = algebra_.make();
  return linearise(pointers(r));
}

double Hessian::linearise(const FieldSet& r) {
  keep_long_range({});
  const Bindings all{bindings(0), {kChange, psi_}, {kImage, r}};
  std::vector<double> psi_psi;
  std::vector<double> psi_h_psi;
  for (std::size_t a = 0; a < psi_.size(); ++a) {
    psi_psi.push_back(algebra_.product({psi_[a]}, {psi_[a]}));
    psi_h_psi.push_back(apply_hamiltonian_[a].run(all).results()[kChangeImage]);
  }
  const double negligible = domain_.precision() == Precision::kDouble ? 1e-6 : 1e-4;
  mu_ = fit_chemical_potentials(hamiltonian_.model, psi_psi, psi_h_psi, negligible);
  for (std::size_t a = 0; a < psi_.size(); ++a) algebra_.add({r[a]}, 1, -mu_[a], {psi_[a]});
  Vector z = algebra_.make();
  precondition(r, pointers(z), 0);
  return std::sqrt(algebra_.product(pointers(z), pointers(z)) /
                   std::reduce(psi_psi.begin(), psi_psi.end()));
}

double Hessian::apply(const FieldSet& d, const FieldSet& image, double shift) {
  Vector work = domain_.make_fields(hamiltonian_.long_range.work_fields(), kComplex);
  const Bindings all{
      bindings(shift), {kChange, d}, {kImage, image}, {kLongRangeWork, pointers(work)}};
  if (convolve_change_) convolve_change_->run(all);
  return run_all(apply_, all);
}

double Hessian::precondition(const FieldSet& r, const FieldSet& z, double shift) {
  return run_all(precondition_, {bindings(shift), {kChange, r}, {kImage, z}});
}

Vector Hessian::solve(Vector r, const Solve& how) {
  const double shift = how.shift;
  Vector x = algebra_.make();
  Vector direction = algebra_.make();
  Vector work = algebra_.make();
  const FieldSet p = pointers(direction);
  double r_z = precondition(pointers(r), p, shift);
  const double wanted = how.reduction * how.reduction * r_z;
  for (int iteration = 0; iteration < how.most_iterations; ++iteration) {
    const double curvature = apply(p, pointers(work), shift);
    if (curvature == 0 || (how.seeks_descent && curvature < 0)) return direction;
    const double length = r_z / curvature;
    if (iteration == 0) {
      algebra_.assign(pointers(x), length, p);
    } else {
      algebra_.add(pointers(x), 1, length, p);
    }
    algebra_.add(pointers(r), 1, -length, pointers(work));
    const double previous = std::exchange(r_z, precondition(pointers(r), pointers(work), shift));
    if (r_z <= wanted) break;
    algebra_.add(p, r_z / previous, 1, pointers(work));
  }
  return x;
}

}  // namespace quench::gpe

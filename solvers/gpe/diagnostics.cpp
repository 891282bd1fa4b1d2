#include "solvers/gpe/diagnostics.hpp"

#include <fmt/core.h>

#include <cmath>

#include "solvers/errors.hpp"
#include "solvers/gpe/slots.hpp"

namespace quench::gpe {

using formula::Expr;
using formula::Op;
using formula::Value;

namespace {

enum DiagnosticsSlot : std::uint8_t { kMeasured, kWork };

// The components' norms follow these.
enum LocalTotal : std::uint8_t {
  kPotential,
  kInteraction,
  kCoupling,
  kExpectation,
  kPeak,
  kOnEdge,
  kLocalTotals
};

// Walls may well hold a cloud up to the faces.
Expr on_open_face(const Hamiltonian& hamiltonian) {
  const std::optional<Dipolar>& dipolar = hamiltonian.model.dipolar;
  if (!dipolar || !dipolar->is_isolated()) return 0;
  Expr faces = 0;
  for (int axis = 0; axis < kAxes; ++axis) {
    if (hamiltonian.kinetic.basis(axis) == Basis::kSine) continue;
    const Expr index = Expr::index(axis);
    faces = faces + equal(index, 0) + equal(index, hamiltonian.kinetic.points(axis) - 1);
  }
  return faces;
}

PointwiseSpec local_totals(const Domain& domain, const Hamiltonian& hamiltonian) {
  const LocalTerms& local = hamiltonian.local;
  const Values psi = loads(domain.field_type(), kMeasured, hamiltonian.components());
  PointwiseSpec spec = domain.pointwise();
  spec.reductions = sums({local.potential_energy(psi), local.interaction_energy(psi),
                          local.coupling_energy(psi), real_dot(psi, local.times(psi))});
  spec.reductions.push_back({Fold::kMax, total_density(psi)});
  spec.reductions.push_back({Fold::kMax, select(on_open_face(hamiltonian), total_density(psi), 0)});
  for (const Expr& density : densities(psi)) spec.reductions.push_back({Fold::kSum, density});
  return spec;
}

}  // namespace

Diagnostics::Diagnostics(Domain& domain, const Hamiltonian& hamiltonian)
    : domain_(domain),
      hamiltonian_(hamiltonian),
      local_(domain, local_totals(domain, hamiltonian), &hamiltonian.tables) {
  add_spectrum_passes();
  if (!hamiltonian.dipoles) return;
  const Expr density =
      total_density(loads(domain.field_type(), kMeasured, hamiltonian.components()));
  Chain& chain = dipolar_.emplace(domain, &hamiltonian.tables);
  const Expr potential = hamiltonian.dipoles->convolve(chain, 0, density);
  chain.reduce(sums({potential * density})).end();
}

std::vector<std::string> Diagnostics::columns(int dimensions, int components) {
  std::vector<std::string> names{"norm"};
  for (int a = 0; a < components && components > 1; ++a)
    names.push_back(component_name("norm", a, components));
  names.insert(names.end(), {"energy", "energy_kinetic", "energy_potential", "energy_interaction",
                             "energy_dipolar"});
  if (dimensions > 1) names.emplace_back("angular_momentum");
  names.insert(names.end(), {"density_max", "chemical_potential", "spectral_tail"});
  return names;
}

void Diagnostics::add_spectrum_passes() {
  const Kinetic& kinetic = hamiltonian_.kinetic;
  const std::vector<int>& axes = kinetic.axes();
  const Expr power = abs_squared(Value::carried());
  double weight = domain_.grid().cell_volume();
  Expr in_tail = 0;
  for (const int axis : axes) {
    const bool first = axis == axes.front();
    const bool last = axis == axes.back();
    const Basis basis = kinetic.basis(axis);
    in_tail = Expr::apply(Op::kMax, in_tail, kinetic.in_tail(axis));

    // The lever needs the other axis untransformed, which only the first pass has.
    Expr angular_momentum = 0;
    if (domain_.grid().dimensions > 1 && axis < 2) {
      if (first && basis == Basis::kFourier) {
        angular_momentum = Kinetic::lever(axis) * kinetic.wavenumber(axis);
      } else {
        add_momentum_passes(axis);
      }
    }
    SweepSpec sweep = domain_.sweep(axis, basis);
    sweep.load(first ? kMeasured : kWork).forward();
    sweep.reduce(sums({kinetic.wavenumber_squared(axis) * power, angular_momentum * power,
                       kinetic.drift_energy(axis) * power, last ? in_tail * power : 0}));
    if (!last) sweep.store(kWork);
    weight /= kinetic.points(axis);
    spectrum_.push_back({Pass(domain_, sweep), weight});
  }
}

// Between walls, the momentum of the sine series equals that of the line padded with zeros to twice
// its length. That line's modes are the Fourier modes and those half-way between them.
void Diagnostics::add_momentum_passes(int axis) {
  const Kinetic& kinetic = hamiltonian_.kinetic;
  const double n = kinetic.points(axis);
  const std::vector<double> shifts =
      kinetic.basis(axis) == Basis::kSine ? std::vector{0.0, 0.5} : std::vector{0.0};
  for (const double shift : shifts) {
    SweepSpec sweep = domain_.sweep(axis, Basis::kFourier);
    sweep.load(kMeasured).multiply(unit_phase(-2 * shift / n * Expr::index(axis))).forward();
    sweep.reduce(sums(
        {Kinetic::lever(axis) * kinetic.wavenumber(axis, shift) * abs_squared(Value::carried())}));
    momentum_.push_back({Pass(domain_, sweep),
                         domain_.grid().cell_volume() / n / static_cast<double>(shifts.size())});
  }
}

double Diagnostics::dipolar_energy(const State& state, const Clock& clock) {
  if (!dipolar_) return 0;
  std::vector<Field> work = make_fields(domain_, hamiltonian_.work_fields());
  dipolar_->run(in_slots({state.fields}, pointers(work)), clock);
  return dipolar_->totals().front() * domain_.grid().cell_volume() / 2;
}

Diagnostics::Motion Diagnostics::measure_motion(State& state, const Clock& clock) {
  const bool may_spoil = !state.copies.empty();
  Field spare = may_spoil ? Field() : domain_.make_field();
  const double hbar = hamiltonian_.model.hbar;
  Motion motion;
  for (int a = 0; a < hamiltonian_.components(); ++a) {
    Field* const psi = state.fields[a];
    for (Weighted& share : momentum_) share.pass.run({psi});
    for (Weighted& share : spectrum_) share.pass.run({psi, may_spoil ? psi : &spare}, clock);
    for (const auto& [pass, weight] : momentum_)
      motion.angular_momentum += hbar * weight * pass.totals()[0];
    for (const auto& [pass, weight] : spectrum_) {
      const std::vector<double> totals = pass.totals();
      motion.kinetic += hamiltonian_.kinetic.stiffness(a) * weight * totals[0];
      motion.angular_momentum += hbar * weight * totals[1];
      motion.drift += weight * totals[2];
      motion.tail += weight * totals[3];
    }
  }
  return motion;
}

Row Diagnostics::measure(State state, const Clock& clock) {
  local_.run(state.fields, clock);
  const double dipolar = dipolar_energy(state, clock);
  const Motion motion = measure_motion(state, clock);
  const std::vector<double> local = local_.totals();
  const auto integral = [&](int total) { return local[total] * domain_.grid().cell_volume(); };

  Row row;
  double norm = 0;
  for (int a = 0; a < hamiltonian_.components(); ++a) {
    norm += row[component_name("norm", a, hamiltonian_.components())] = integral(kLocalTotals + a);
  }
  const double rotation = frozen(real(hamiltonian_.model.rotation), clock).constant();
  const double of_motion = motion.kinetic + motion.drift - rotation * motion.angular_momentum;
  const double energy =
      of_motion + integral(kPotential) + integral(kInteraction) + integral(kCoupling) + dipolar;
  if (!std::isfinite(norm + energy)) {
    throw NumericalError(fmt::format(
        "{} is no longer finite at t = {:g}. Check that the formulas of [gpe] stay finite up to "
        "then; if they do, try a smaller dt or double precision",
        std::isfinite(norm) ? "the energy" : "psi", clock[kTime]));
  }
  const auto per_particle = [&](double total) { return norm > 0 ? total / norm : 0; };
  tail_ = per_particle(motion.tail);
  edge_ = norm > 0 ? local[kOnEdge] / local[kPeak] : 0;
  row.insert(
      {{"norm", norm},
       {"energy", energy},
       {"energy_kinetic", motion.kinetic},
       {"energy_potential", integral(kPotential)},
       {"energy_interaction", integral(kInteraction)},
       {"energy_dipolar", dipolar},
       {"density_max", local[kPeak]},
       {"chemical_potential", per_particle(of_motion + integral(kExpectation) + 2 * dipolar)},
       {"spectral_tail", tail_}});
  if (domain_.grid().dimensions > 1) row["angular_momentum"] = motion.angular_momentum;
  return row;
}

bool Diagnostics::reaches_open_face() const {
  constexpr double kFaintEdge = 1e-4;
  return edge_ > kFaintEdge;
}

std::vector<Warning> Diagnostics::warnings() const {
  std::vector<Warning> found;
  if (tail_ > kResolvedTail) {
    found.push_back(
        {"spectral_tail",
         fmt::format("spectral_tail is {:.2g}: the grid is too coarse for this state, or the state "
                     "is cut off by the box; use more points or a larger box",
                     tail_)});
  }
  if (reaches_open_face()) {
    found.push_back({"isolated box",
                     fmt::format("the cloud reaches the edge of the box, with {:.2g} of its peak "
                                 "density, but gpe.dipolar is \"isolated\"; use a larger box, or "
                                 "kernel = \"periodic\" for a gas that fills it",
                                 edge_)});
  }
  return found;
}

}  // namespace quench::gpe

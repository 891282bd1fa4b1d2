#include "solvers/gpe/diagnostics.hpp"

#include <fmt/core.h>

#include <cmath>

#include "solvers/errors.hpp"

namespace quench::gpe {

using formula::Expr;
using formula::Op;
using formula::Value;

namespace {

enum DiagnosticsSlot : std::uint8_t { kMeasured, kWork };

PointwiseSpec local_terms(const Domain& domain, const Hamiltonian& hamiltonian) {
  const Expr n = abs_squared(domain.field(kMeasured));
  PointwiseSpec spec = domain.pointwise();
  spec.reductions = sums({n, hamiltonian.potential() * n, hamiltonian.g() * n * n / 2});
  spec.reductions.push_back({Fold::kMax, n});
  return spec;
}

}  // namespace

Diagnostics::Diagnostics(Domain& domain, const Hamiltonian& hamiltonian)
    : domain_(domain), hamiltonian_(hamiltonian), local_(domain, local_terms(domain, hamiltonian)) {
  add_spectrum_passes();
}

std::vector<std::string> Diagnostics::columns(const Grid& grid) {
  std::vector<std::string> names{
      "norm",          "energy", "energy_kinetic", "energy_potential", "energy_interaction",
      "energy_dipolar"};
  if (grid.dimensions > 1) names.emplace_back("angular_momentum");
  names.insert(names.end(), {"density_max", "chemical_potential", "spectral_tail"});
  return names;
}

void Diagnostics::add_spectrum_passes() {
  const std::vector<int>& axes = hamiltonian_.axes();
  const Expr power = abs_squared(Value::carried());
  double weight = domain_.grid().cell_volume();
  Expr in_tail = 0;
  for (const int axis : axes) {
    const bool first = axis == axes.front();
    const bool last = axis == axes.back();
    const Basis basis = hamiltonian_.basis(axis);
    in_tail = Expr::apply(Op::kMax, in_tail, hamiltonian_.in_tail(axis));

    // The lever needs the other axis untransformed, which only the first pass has.
    Expr angular_momentum = 0;
    if (domain_.grid().dimensions > 1 && axis < 2) {
      if (first && basis == Basis::kFourier) {
        angular_momentum = Hamiltonian::lever(axis) * hamiltonian_.momentum(axis);
      } else {
        add_momentum_passes(axis);
      }
    }
    SweepSpec sweep = domain_.sweep(axis, basis);
    sweep.load(first ? kMeasured : kWork).forward();
    sweep.reduce(sums({hamiltonian_.kinetic_energy(axis) * power, angular_momentum * power,
                       last ? in_tail * power : 0}));
    if (!last) sweep.store(kWork);
    weight /= hamiltonian_.points(axis);
    spectrum_.push_back({Pass(domain_, sweep), weight});
  }
}

// Between walls, the momentum of the sine series equals that of the line padded with zeros to twice
// its length. That line's modes are the Fourier modes and those half-way between them.
void Diagnostics::add_momentum_passes(int axis) {
  const double n = hamiltonian_.points(axis);
  const std::vector<double> shifts =
      hamiltonian_.basis(axis) == Basis::kSine ? std::vector{0.0, 0.5} : std::vector{0.0};
  for (const double shift : shifts) {
    SweepSpec sweep = domain_.sweep(axis, Basis::kFourier);
    sweep.load(kMeasured).multiply(unit_phase(-2 * shift / n * Expr::index(axis))).forward();
    sweep.reduce(sums({Hamiltonian::lever(axis) * hamiltonian_.momentum(axis, shift) *
                       abs_squared(Value::carried())}));
    momentum_.push_back({Pass(domain_, sweep),
                         domain_.grid().cell_volume() / n / static_cast<double>(shifts.size())});
  }
}

Row Diagnostics::measure(State state, const Clock& clock) {
  Field* const psi = state.fields.front();
  if (state.copies.empty()) state.copies.push_back(domain_.make_field());
  local_.run({psi}, clock);
  for (Weighted& share : momentum_) share.pass.run({psi});
  for (Weighted& share : spectrum_) share.pass.run({psi, &state.copies.front()});

  const double volume = domain_.grid().cell_volume();
  const std::vector<double> local = local_.totals();
  const double norm = local[0] * volume;
  const double potential = local[1] * volume;
  const double interaction = local[2] * volume;
  if (!std::isfinite(norm + potential + interaction)) {
    throw NumericalError(fmt::format(
        "{} is no longer finite at t = {:g}. Check that the potential, g and rotation stay finite "
        "up to then; if they do, try a smaller dt or double precision",
        std::isfinite(norm) ? "the energy" : "psi", clock[kTime]));
  }
  double kinetic = 0;
  double angular_momentum = 0;
  double tail = 0;
  for (const auto& [pass, weight] : momentum_) angular_momentum += weight * pass.totals()[0];
  for (const auto& [pass, weight] : spectrum_) {
    const std::vector<double> totals = pass.totals();
    kinetic += weight * totals[0];
    angular_momentum += weight * totals[1];
    tail += weight * totals[2];
  }
  const double rotation = frozen(hamiltonian_.rotation(), clock).constant();
  const double energy = kinetic + potential + interaction - rotation * angular_momentum;
  Row row{{"norm", norm},
          {"energy", energy},
          {"energy_kinetic", kinetic},
          {"energy_potential", potential},
          {"energy_interaction", interaction},
          {"energy_dipolar", 0},
          {"density_max", local[3]},
          {"chemical_potential", (energy + interaction) / norm},
          {"spectral_tail", tail / norm}};
  if (domain_.grid().dimensions > 1) row["angular_momentum"] = angular_momentum;
  return row;
}

}  // namespace quench::gpe

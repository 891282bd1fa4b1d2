#include "solvers/gpe/spectral_kinetic.hpp"

namespace quench::gpe {

using formula::Expr;
using formula::Op;
using formula::Value;

namespace {

enum MotionSlot : std::uint8_t { kMeasured, kWork };

}  // namespace

SpectralKineticDiagnostics::SpectralKineticDiagnostics(Domain& domain,
                                                       const Hamiltonian& hamiltonian)
    : domain_(domain), hamiltonian_(hamiltonian) {
  add_spectrum_passes();
}

void SpectralKineticDiagnostics::add_spectrum_passes() {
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
    spectrum_.push_back({GridKernel(domain_, sweep), weight});
  }
}

// Between walls, the momentum of the sine series equals that of the line padded with zeros to twice
// its length. That line's modes are the Fourier modes and those half-way between them.
void SpectralKineticDiagnostics::add_momentum_passes(int axis) {
  const Kinetic& kinetic = hamiltonian_.kinetic;
  const double n = kinetic.points(axis);
  const std::vector<double> shifts =
      kinetic.basis(axis) == Basis::kSine ? std::vector{0.0, 0.5} : std::vector{0.0};
  for (const double shift : shifts) {
    SweepSpec sweep = domain_.sweep(axis, Basis::kFourier);
    sweep.load(kMeasured).multiply(unit_phase(-2 * shift / n * Expr::index(axis))).forward();
    sweep.reduce(sums(
        {Kinetic::lever(axis) * kinetic.wavenumber(axis, shift) * abs_squared(Value::carried())}));
    momentum_.push_back({GridKernel(domain_, sweep),
                         domain_.grid().cell_volume() / n / static_cast<double>(shifts.size())});
  }
}

KineticIntegrals SpectralKineticDiagnostics::measure(State& state, const Clock& clock) {
  const bool may_spoil = !state.copies.empty();
  Field spare = may_spoil ? Field() : domain_.make_field();
  const double hbar = hamiltonian_.model.hbar;
  KineticIntegrals motion;
  double tail = 0;
  for (int a = 0; a < hamiltonian_.components(); ++a) {
    Field* const psi = state.fields[a];
    for (Weighted& share : momentum_) share.kernel.run({psi});
    for (Weighted& share : spectrum_) share.kernel.run({psi, may_spoil ? psi : &spare}, clock);
    for (const auto& [kernel, weight] : momentum_)
      motion.angular_momentum += hbar * weight * kernel.results()[0];
    for (const auto& [kernel, weight] : spectrum_) {
      const std::vector<double> totals = kernel.results();
      motion.kinetic += hamiltonian_.kinetic.stiffness(a) * weight * totals[0];
      motion.angular_momentum += hbar * weight * totals[1];
      motion.drift += weight * totals[2];
      tail += weight * totals[3];
    }
  }
  motion.tail = tail;
  return motion;
}

}  // namespace quench::gpe

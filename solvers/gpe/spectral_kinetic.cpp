#include "solvers/gpe/spectral_kinetic.hpp"

#include "solvers/gpe/arguments.hpp"

namespace quench::gpe {

using formula::Expr;
using formula::Op;
using formula::Value;

namespace {

constexpr ArrayArg kSpectrum = ArrayArg::field("spectrum", kComplex);
constexpr ResultName kWavenumberSquared{"wavenumber_squared"};
constexpr ResultName kAngularMomentum{"angular_momentum"};
constexpr ResultName kDrift{"drift"};
constexpr ResultName kTail{"tail"};

}  // namespace

SpectralKineticDiagnostics::SpectralKineticDiagnostics(Domain& domain,
                                                       const Hamiltonian& hamiltonian)
    : domain_(domain), hamiltonian_(hamiltonian) {
  add_spectrum_sweeps();
}

void SpectralKineticDiagnostics::add_spectrum_sweeps() {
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
        add_momentum_sweeps(axis);
      }
    }
    SpectralPipeline sweep(domain_, "kinetic_diagnostics");
    sweep.carry({(first ? kPsi : kSpectrum).value()}, {kSpectrum}).forward(axis, basis);
    sweep.reduce({sum_of(kWavenumberSquared, kinetic.wavenumber_squared(axis) * power),
                  sum_of(kAngularMomentum, angular_momentum * power),
                  sum_of(kDrift, kinetic.drift_energy(axis) * power),
                  sum_of(kTail, last ? in_tail * power : 0)});
    if (!last) sweep.store();
    weight /= kinetic.points(axis);
    spectrum_.push_back({std::move(sweep.end()), weight});
  }
}

// Between walls, the momentum of the sine series equals that of the line padded with zeros to twice
// its length. That line's modes are the Fourier modes and those half-way between them.
void SpectralKineticDiagnostics::add_momentum_sweeps(int axis) {
  const Kinetic& kinetic = hamiltonian_.kinetic;
  const double n = kinetic.points(axis);
  const std::vector<double> shifts =
      kinetic.basis(axis) == Basis::kSine ? std::vector{0.0, 0.5} : std::vector{0.0};
  for (const double shift : shifts) {
    SpectralPipeline sweep(domain_, "angular_momentum");
    sweep.load({kPsi}).multiply({unit_phase(-2 * shift / n * Expr::index(axis))}).forward(axis);
    sweep.reduce({sum_of(kAngularMomentum, Kinetic::lever(axis) * kinetic.wavenumber(axis, shift) *
                                               abs_squared(Value::carried()))});
    momentum_.push_back({std::move(sweep.end()),
                         domain_.grid().cell_volume() / n / static_cast<double>(shifts.size())});
  }
}

KineticIntegrals SpectralKineticDiagnostics::measure(State& state, const Clock& clock) {
  const bool may_spoil = !state.copies.empty();
  Field spare = may_spoil ? Field() : domain_.make_field(kComplex);
  const double hbar = hamiltonian_.model.hbar;
  KineticIntegrals motion;
  double tail = 0;
  for (int a = 0; a < hamiltonian_.components(); ++a) {
    Field* const psi = state.fields[a];
    const Bindings bindings{{kPsi, psi}, {kSpectrum, may_spoil ? psi : &spare}, clock};
    for (Weighted& share : momentum_) share.sweep.run(bindings);
    for (Weighted& share : spectrum_) share.sweep.run(bindings);
    for (const auto& [sweep, weight] : momentum_)
      motion.angular_momentum += hbar * weight * sweep.results()[kAngularMomentum];
    for (const auto& [sweep, weight] : spectrum_) {
      const Results sums = sweep.results();
      motion.kinetic += hamiltonian_.kinetic.stiffness(a) * weight * sums[kWavenumberSquared];
      motion.angular_momentum += hbar * weight * sums[kAngularMomentum];
      motion.drift += weight * sums[kDrift];
      tail += weight * sums[kTail];
    }
  }
  motion.tail = tail;
  return motion;
}

}  // namespace quench::gpe

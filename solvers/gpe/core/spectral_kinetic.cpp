// The kinetic energy, the momenta and the spectral tail by Parseval's theorem: each is a sum over
// the modes of |psi_k|^2, times a function of k.
#include "solvers/gpe/core/arguments.hpp"
#include "solvers/gpe/core/diagnostics.hpp"

namespace quench::gpe {
namespace {

constexpr ArrayArg kSpectrum = ArrayArg::field("spectrum", kComplex);
constexpr ResultName kWavenumberSquared{"wavenumber_squared"};
constexpr ResultName kTail{"tail"};
constexpr ResultName kTailOfAxis{"tail_of_axis"};
constexpr ResultName kAtNyquist{"at_nyquist"};

class SpectralKineticDiagnostics final : public KineticDiagnostics {
 public:
  SpectralKineticDiagnostics(Domain& domain, const Hamiltonian& hamiltonian)
      : domain_(domain), hamiltonian_(hamiltonian) {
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

      // The lever arm needs the other axis untransformed, as it is only in the first sweep.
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
                    sum_of(kTail, last ? in_tail * power : 0),
                    sum_of(kTailOfAxis, kinetic.in_tail(axis) * power),
                    sum_of(kAtNyquist, kinetic.at_nyquist(axis) * power)});
      if (!last) sweep.store();
      weight /= kinetic.points(axis);
      spectrum_.push_back({std::move(sweep.end()), weight});
    }
  }

  KineticIntegrals measure(State& state, const Clock& clock) override {
    const bool may_spoil = !state.copies.empty();
    Field spare = may_spoil ? Field() : domain_.make_field(kComplex);
    const double hbar = hamiltonian_.model.hbar;
    KineticIntegrals motion;
    SpectralTail& tail = motion.tail.emplace();
    for (int a = 0; a < hamiltonian_.components(); ++a) {
      Field* const psi = state.fields[a];
      const Bindings bindings{{kPsi, psi}, {kSpectrum, may_spoil ? psi : &spare}, clock};
      for (Weighted& share : momentum_) share.sweep.run(bindings);
      for (Weighted& share : spectrum_) share.sweep.run(bindings);
      for (const auto& [sweep, weight] : momentum_)
        motion.angular_momentum += hbar * weight * sweep.results()[kAngularMomentum];
      for (std::size_t i = 0; const auto& [sweep, weight] : spectrum_) {
        const Results sums = sweep.results();
        motion.kinetic += hamiltonian_.kinetic.stiffness(a) * weight * sums[kWavenumberSquared];
        motion.angular_momentum += hbar * weight * sums[kAngularMomentum];
        motion.drift += weight * sums[kDrift];
        tail.tail += weight * sums[kTail];
        const int axis = hamiltonian_.kinetic.axes()[i++];
        tail.along[axis] += weight * sums[kTailOfAxis];
        tail.at_nyquist[axis] += weight * sums[kAtNyquist];
      }
    }
    return motion;
  }

 private:
  // A sweep, and the factor that turns its sums into integrals.
  struct Weighted {
    SpectralPipeline sweep;
    double weight;
  };

  // Between walls, the momentum of the sine series equals that of the line padded with zeros to
  // twice its length. That line's modes are the Fourier modes and those half-way between them.
  void add_momentum_sweeps(int axis) {
    const Kinetic& kinetic = hamiltonian_.kinetic;
    const double n = kinetic.points(axis);
    const std::vector<double> shifts =
        kinetic.basis(axis) == Basis::kSine ? std::vector{0.0, 0.5} : std::vector{0.0};
    for (const double shift : shifts) {
      SpectralPipeline sweep(domain_, "angular_momentum");
      sweep.load({kPsi}).multiply({unit_phase(-2 * shift / n * Expr::index(axis))}).forward(axis);
      sweep.reduce(
          {sum_of(kAngularMomentum, Kinetic::lever(axis) * kinetic.wavenumber(axis, shift) *
                                        abs_squared(Value::carried()))});
      momentum_.push_back({std::move(sweep.end()),
                           domain_.grid().cell_volume() / n / static_cast<double>(shifts.size())});
    }
  }

  Domain& domain_;
  const Hamiltonian& hamiltonian_;
  std::vector<Weighted> momentum_;  // the terms of L_z that the first sweep cannot give
  std::vector<Weighted> spectrum_;  // by axis; each transforms what the one before has left
};

}  // namespace

std::unique_ptr<KineticDiagnostics> spectral_kinetic(Domain& domain,
                                                     const Hamiltonian& hamiltonian) {
  return std::make_unique<SpectralKineticDiagnostics>(domain, hamiltonian);
}

}  // namespace quench::gpe

// The kinetic energy, the momenta and the spectral tail by Parseval's theorem: each is a sum over
// the modes of |psi_k|^2, times a function of k.
#include <algorithm>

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
    if (hamiltonian.model.halo) {
      add_sweep_for_each_axis();
    } else {
      add_whole_transform();
    }
  }

  ByMember<KineticIntegrals> measure(State& state, const Clock& clock) override {
    const bool may_spoil = !state.copies.empty();
    Field spare = may_spoil ? Field() : domain_.make_field(kComplex);
    std::vector<Results> results;
    for (Field* psi : std::span(state.fields).first(hamiltonian_.components())) {
      const Bindings bindings{{kPsi, psi}, {kSpectrum, may_spoil ? psi : &spare}, clock};
      for (Weighted& share : momentum_) share.sweep.run(bindings);
      for (Weighted& share : spectrum_) share.sweep.run(bindings);
      for (const Weighted& share : momentum_) results.push_back(share.sweep.local_results());
      for (const Weighted& share : spectrum_) results.push_back(share.sweep.local_results());
    }
    reduce_together(domain_.ranks(), results);

    return for_members(domain_.members(),
                       [&](Index member) { return integrals_of(results, member); });
  }

 private:
  // `results` has those of each component's sweeps.
  [[nodiscard]] KineticIntegrals integrals_of(std::span<const Results> results,
                                              Index member) const {
    const double hbar = hamiltonian_.model.hbar;
    KineticIntegrals motion;
    SpectralTail& tail = motion.tail.emplace();
    auto next = results.begin();
    for (int a = 0; a < hamiltonian_.components(); ++a) {
      for (const auto& [sweep, weight] : momentum_)
        motion.angular_momentum += hbar * weight * (next++)->of(member)[kAngularMomentum];
      for (std::size_t i = 0; const auto& [sweep, weight] : spectrum_) {
        const MemberResults sums = (next++)->of(member);
        motion.kinetic += hamiltonian_.kinetic.stiffness(a) * weight * sums[kWavenumberSquared];
        motion.angular_momentum += hbar * weight * sums[kAngularMomentum];
        motion.drift += weight * sums[kDrift];
        // Products of two transforms can round to less than 0.
        tail.tail += weight * std::max(sums[kTail], 0.0);
        const int axis = hamiltonian_.kinetic.axes()[i++];
        tail.along[axis] += weight * sums[kTailOfAxis];
        tail.at_nyquist[axis] += weight * sums[kAtNyquist];
      }
    }
    return motion;
  }

  // A sweep, and the factor that turns its sums into integrals.
  struct Weighted {
    SpectralPipeline sweep;
    double weight;
  };

  static Reductions sums_along(const Kinetic& kinetic, int axis, const Expr& power,
                               const Expr& angular_momentum, const Expr& in_tail) {
    return {sum_of(kWavenumberSquared, kinetic.wavenumber_squared(axis) * power),
            sum_of(kAngularMomentum, angular_momentum * power),
            sum_of(kDrift, kinetic.drift_energy(axis) * power),
            sum_of(kTail, in_tail * power),
            sum_of(kTailOfAxis, kinetic.in_tail(axis) * power),
            sum_of(kAtNyquist, kinetic.at_nyquist(axis) * power)};
  }

  // The symbol of the axis's term of L_z, if the sweep for the other sums can take it. The lever
  // arm needs the other axis untransformed.
  Expr plan_angular_momentum(int axis, bool sweeps_psi) {
    const Kinetic& kinetic = hamiltonian_.swept_kinetic;
    if (domain_.grid().dimensions == 1 || axis == 2) return 0;
    if (sweeps_psi && hamiltonian_.kinetic.basis(axis) == Basis::kFourier)
      return Kinetic::lever(axis) * kinetic.wavenumber(axis);
    add_momentum_sweeps(axis);
    return 0;
  }

  // Each sweep transforms what the one before has left, so that the last sees the whole tail.
  void add_whole_transform() {
    const Kinetic& kinetic = hamiltonian_.kinetic;
    double weight = domain_.grid().cell_volume();
    Expr in_tail = 0;
    for (const int axis : kinetic.axes()) {
      const bool first = axis == kinetic.axes().front();
      const bool last = axis == kinetic.axes().back();
      in_tail = Expr::apply(Op::kMax, in_tail, kinetic.in_tail(axis));
      SpectralPipeline sweep(domain_, "kinetic_diagnostics");
      sweep.carry({(first ? kPsi : kSpectrum).value()}, {kSpectrum})
          .forward(axis, kinetic.basis(axis));
      sweep.reduce(sums_along(kinetic, axis, abs_squared(Value::carried()),
                              plan_angular_momentum(axis, first), last ? in_tail : 0));
      if (!last) sweep.store();
      weight /= kinetic.points(axis);
      spectrum_.push_back({std::move(sweep.end()), weight});
    }
  }

  // Needs no transpose. The tail is the sum of the axes' own.
  void add_sweep_for_each_axis() {
    const Kinetic& kinetic = hamiltonian_.swept_kinetic;
    for (const int axis : kinetic.axes()) {
      SpectralPipeline sweep(domain_, "kinetic_diagnostics");
      const Expr power = transform_psi(sweep, kPsi.value(), axis, kinetic.basis(axis));
      sweep.reduce(sums_along(kinetic, axis, power, plan_angular_momentum(axis, true),
                              kinetic.in_tail(axis)));
      spectrum_.push_back(
          {std::move(sweep.end()), domain_.grid().cell_volume() / kinetic.points(axis)});
    }
  }

  [[nodiscard]] bool is_padded(int axis) const {
    const std::optional<Padding>& padding = domain_.split().padding();
    return padding && padding->axis == axis;
  }

  // Gives the power of a mode. A slab's share of <psi|A|psi> is <psi on the slab|A|psi on the
  // padded line>, so there it is the product of two transforms.
  Expr transform_psi(SpectralPipeline& sweep, const Value& psi, int axis, Basis basis) const {
    Values carried{psi};
    if (is_padded(axis)) carried.push_back(psi * in_own_slab(domain_));
    sweep.use_halos().carry(carried, {}).forward(axis, basis);
    return is_padded(axis) ? real_dot({Value::carried(0)}, {Value::carried(1)})
                           : abs_squared(Value::carried());
  }

  // Between walls, the momentum of the sine series equals that of the line padded with zeros to
  // twice its length. That line's modes are the Fourier modes and those half-way between them. A
  // padded slab has room for the zeros themselves.
  void add_momentum_sweeps(int axis) {
    const Kinetic& kinetic = hamiltonian_.swept_kinetic;
    const double n = kinetic.points(axis);
    const Expr index = Expr::index(axis);
    const Expr in_box =
        is_padded(axis) ? less(-1, index) * less(index, hamiltonian_.kinetic.points(axis)) : 1;
    const std::vector<double> shifts =
        kinetic.basis(axis) == Basis::kSine ? std::vector{0.0, 0.5} : std::vector{0.0};
    for (const double shift : shifts) {
      SpectralPipeline sweep(domain_, "angular_momentum");
      const Expr power = transform_psi(
          sweep, kPsi.value() * in_box * unit_phase(-2 * shift / n * index), axis, Basis::kFourier);
      sweep.reduce({sum_of(kAngularMomentum,
                           Kinetic::lever(axis) * kinetic.wavenumber(axis, shift) * power)});
      momentum_.push_back({std::move(sweep.end()),
                           domain_.grid().cell_volume() / n / static_cast<double>(shifts.size())});
    }
  }

  Domain& domain_;
  const Hamiltonian& hamiltonian_;
  std::vector<Weighted> momentum_;  // the terms of L_z that the other sweeps cannot give
  std::vector<Weighted> spectrum_;  // by axis
};

}  // namespace

std::unique_ptr<KineticDiagnostics> spectral_kinetic(Domain& domain,
                                                     const Hamiltonian& hamiltonian) {
  return std::make_unique<SpectralKineticDiagnostics>(domain, hamiltonian);
}

}  // namespace quench::gpe

#include "solvers/gpe/modes/mode_checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "solvers/gpe/core/arguments.hpp"
#include "solvers/gpe/core/diagnostics.hpp"
#include "solvers/gpe/core/edge_check.hpp"

namespace quench::gpe {
namespace {

constexpr ArrayArg kU = ArrayArg::field("u", kComplex);
constexpr ArrayArg kV = ArrayArg::field("v", kComplex);
constexpr ArrayArg kDensityChange = ArrayArg::field("density_change", kComplex);
constexpr ScalarArg kPerPeak{"per_peak"};
constexpr ResultName kPeakDensity{"peak_density"};

// density_change = (conj(psi) u + psi v) / the peak of |psi|, and norm = the sum of |u|^2 + |v|^2
KernelSpec density_change() {
  const Value psi = kPsi.value() * Expr(kPerPeak);
  return {"mode_density",
          {{kDensityChange, conj(psi) * kU.value() + psi * kV.value()}},
          {sum_of(kNorm, abs_squared(kU.value()) + abs_squared(kV.value()))}};
}

class ModeInspector {
 public:
  ModeInspector(Domain& domain, const Stage& stage, const Hamiltonian& hamiltonian, FieldSet psi,
                double energy)
      : domain_(domain),
        psi_(std::move(psi)),
        energy_(energy),
        rate_(energy / hamiltonian.model.hbar),
        kinetic_(spectral_kinetic(domain, hamiltonian)),
        edges_(domain, stage, hamiltonian.model),
        density_change_(domain, density_change()) {
    const Expr density = total_density(loads(kPsi, hamiltonian.components()));
    GridKernel peak(domain, KernelSpec{"peak_density", {}, {max_of(kPeakDensity, density)}});
    per_peak_ = 1 / std::sqrt(peak.run({kPsi, psi_}).results()[kPeakDensity]);
  }

  void inspect(const Mode& mode, std::vector<Finding>& findings) {
    const auto middle = mode.fields.begin() + std::ssize(psi_);
    const FieldSet u(mode.fields.begin(), middle);
    inspect_grid(mode, u, {middle, mode.fields.end()}, findings);
    // Outside the cloud, v dies away sooner than u.
    for (const auto& [axis, at_kink] : edges_.shares_at_kinks(u, energy_)) {
      findings.push_back(
          {Check::kEdge, at_kink,
           fmt::format("the box is too small along {1} for mode {0}: {2:.2g} of it lies at the "
                       "faces, across which the potential has a kink or a jump. Use a longer box "
                       "along {1} or a smaller count, or set boundary.{1} to \"wall\" or "
                       "\"periodic\" if that is meant",
                       mode.number, kAxisNames[axis], at_kink)});
    }
  }

 private:
  SpectralTail tail_of(FieldSet fields) {
    State state{std::move(fields)};
    return only(kinetic_->measure(state, {})).tail.value();
  }

  // A mode that costs little, as that of a soliton or a vortex does, feels the grid's points long
  // before its tail is large. The tail of its density over its curvature is about the most by which
  // that moves its frequency.
  void inspect_grid(const Mode& mode, const FieldSet& u, const FieldSet& v,
                    std::vector<Finding>& findings) {
    constexpr double kLeastCurvature = 1e-4;  // so that a mode may soften to 0
    constexpr double kErrorPerTail = 30;
    std::vector<Field> change = domain_.make_fields(static_cast<int>(psi_.size()), kComplex);
    double size = 0;
    for (std::size_t a = 0; a < psi_.size(); ++a) {
      density_change_.run({{kPsi, psi_[a]},
                           {kU, u[a]},
                           {kV, v[a]},
                           {kDensityChange, change[a]},
                           {kPerPeak, per_peak_}});
      size += density_change_.results()[kNorm] * domain_.grid().cell_volume();
    }
    SpectralTail own = tail_of(u);
    own += tail_of(v);
    findings.push_back(
        {Check::kSpectralTail, own.tail / size,
         fmt::format("the grid does not resolve mode {0} along {1}: {2:.2g} of it is in the "
                     "shortest waves. Use more points along {1}, or a smaller count",
                     mode.number, own.worst_axis(), own.tail / size)});

    const double speed = std::hypot(mode.frequency, mode.growth) / rate_;
    const double curvature = mode.growth > 0 ? speed * speed : speed / size;
    const SpectralTail of_density = tail_of(pointers(change));
    const double error = of_density.tail / size / std::max(curvature, kLeastCurvature);
    findings.push_back(
        {Check::kSpectralTail, error / kErrorPerTail,
         fmt::format(
             "the grid does not resolve mode {0} along {1}: it costs so little that the "
             "points may move its frequency by {2:.0f}%, which counts as a tail of {3:.2g}. "
             "Use more points along {1}",
             mode.number, of_density.worst_axis(), 100 * error, error / kErrorPerTail)});
  }

  Domain& domain_;
  FieldSet psi_;
  double energy_;
  double rate_;  // that energy over hbar
  double per_peak_ = 0;
  std::unique_ptr<KineticDiagnostics> kinetic_;
  EdgeCheck edges_;
  GridKernel density_change_;
};

}  // namespace

std::vector<Finding> inspect_modes(Domain& domain, const Stage& stage,
                                   const Hamiltonian& hamiltonian, const FieldSet& psi,
                                   std::span<const Mode> modes, double energy) {
  ModeInspector inspector(domain, stage, hamiltonian, psi, energy);
  std::vector<Finding> findings;
  for (const Mode& mode : modes) inspector.inspect(mode, findings);
  return findings;
}

}  // namespace quench::gpe

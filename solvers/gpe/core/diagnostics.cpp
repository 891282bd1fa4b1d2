#include "solvers/gpe/core/diagnostics.hpp"

#include <fmt/format.h>

#include <cmath>

#include "solvers/base/errors.hpp"
#include "solvers/gpe/core/arguments.hpp"

namespace quench::gpe {

namespace {

constexpr ResultName kPotential{"potential"};
constexpr ResultName kInteraction{"interaction"};
constexpr ResultName kCoupling{"coupling"};
constexpr ResultName kDipolar{"dipolar"};
constexpr ResultName kExpectation{"expectation"};  // <psi|H|psi> for the local part of H
constexpr ResultName kPeakDensity{"peak_density"};
constexpr ResultName kOnEdge{"on_edge"};

// Nonzero on the faces of an isolated box. Walls are left out, since they may well confine a cloud.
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

// The sums and extremes that need no derivative.
KernelSpec local_sums(const Hamiltonian& hamiltonian) {
  const LocalTerms& local = hamiltonian.local;
  const Values psi = loads(kPsi, hamiltonian.components());
  Reductions sums{sum_of(kPotential, local.potential_energy(psi)),
                  sum_of(kInteraction, local.interaction_energy(psi)),
                  sum_of(kCoupling, local.coupling_energy(psi)),
                  sum_of(kExpectation, real_dot(psi, local.apply(psi))),
                  max_of(kPeakDensity, total_density(psi)),
                  max_of(kOnEdge, select(on_open_face(hamiltonian), total_density(psi), 0))};
  for (Index a = 0; const Expr& density : densities(psi))
    sums.push_back(sum_of(kNorm[a++], density));
  return {.name = "local_diagnostics", .reductions = sums, .cache = &hamiltonian.cache};
}

}  // namespace

Diagnostics::Diagnostics(Domain& domain, const Hamiltonian& hamiltonian,
                         std::unique_ptr<KineticDiagnostics> kinetic)
    : domain_(domain),
      hamiltonian_(hamiltonian),
      local_(domain, local_sums(hamiltonian)),
      kinetic_(std::move(kinetic)),
      tails_(domain.members()),
      edges_(domain.members()) {
  if (!hamiltonian.dipoles) return;
  const Expr density = total_density(loads(kPsi, hamiltonian.components()));
  SpectralPipeline& pipeline = dipolar_.emplace(domain, "dipolar_energy", &hamiltonian.cache);
  const Expr potential = hamiltonian.dipoles->convolve(pipeline, 0, density);
  pipeline.reduce({sum_of(kDipolar, potential * density)}).end();
}

ByMember<DiagnosticsRow> Diagnostics::measure_members(State state, const Clock& clock) {
  local_.run(hamiltonian_.bindings(state.fields, clock));
  const double volume = domain_.grid().cell_volume();
  ByMember<double> dipolar(domain_.members());
  if (dipolar_) {
    std::vector<Field> work =
        domain_.make_fields(hamiltonian_.model.dipolar_work_fields(), kComplex);
    dipolar_->run({{kPsi, state.fields}, {kDipolarWork, pointers(work)}, clock});
    dipolar = dipolar_->results().each(
        [&](const MemberResults& own) { return own[kDipolar] * volume / 2; });
  }
  const ByMember<KineticIntegrals> motion = kinetic_->measure(state, clock);
  const double rotation = frozen(real(hamiltonian_.model.rotation), clock).constant();
  return local_.results().each([&](const MemberResults& local) {
    return row_of({local, motion[local.member], dipolar[local.member]}, rotation, clock);
  });
}

DiagnosticsRow Diagnostics::row_of(const Measured& measured, double rotation, const Clock& clock) {
  const MemberResults& local = measured.local;
  const KineticIntegrals& motion = measured.motion;
  const double dipolar = measured.dipolar;
  const double volume = domain_.grid().cell_volume();
  const auto integral = [&](const ResultName& name) { return local[name] * volume; };

  DiagnosticsRow row;
  double norm = 0;
  for (int a = 0; a < hamiltonian_.components(); ++a)
    norm += row[component_name("norm", a, hamiltonian_.components())] = integral(kNorm[a]);

  const double of_motion = motion.kinetic + motion.drift - rotation * motion.angular_momentum;
  const double energy =
      of_motion + integral(kPotential) + integral(kInteraction) + integral(kCoupling) + dipolar;
  if (!std::isfinite(norm + energy)) {
    throw NumericalError(fmt::format(
        "{} is no longer finite at t = {:g}. Check that the formulas of [gpe] stay finite up to "
        "then; if they do, try a smaller dt or double precision",
        std::isfinite(norm) ? "the energy" : "psi", clock.time));
  }
  const auto per_particle = [&](double total) { return norm > 0 ? total / norm : 0; };
  SpectralTail& tail = tails_[local.member];
  tail = motion.tail.value_or(SpectralTail{});
  tail.norm = norm;
  edges_[local.member] = norm > 0 ? local[kOnEdge] / local[kPeakDensity] : 0;
  row.insert(
      {{"norm", norm},
       {"energy", energy},
       {"energy_kinetic", motion.kinetic},
       {"energy_potential", integral(kPotential)},
       {"energy_interaction", integral(kInteraction)},
       {"energy_dipolar", dipolar},
       {"density_max", local[kPeakDensity]},
       {"chemical_potential", per_particle(of_motion + integral(kExpectation) + 2 * dipolar)}});
  if (motion.tail) row["spectral_tail"] = per_particle(tail.tail);
  if (domain_.grid().dimensions > 1) row["angular_momentum"] = motion.angular_momentum;
  return row;
}

double inner_energy(const DiagnosticsRow& row) {
  return row.at("energy_kinetic") + std::fabs(row.at("energy_interaction")) +
         std::fabs(row.at("energy_dipolar"));
}

}  // namespace quench::gpe

#include "solvers/gpe/core/diagnostics.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "solvers/base/errors.hpp"
#include "solvers/gpe/core/arguments.hpp"

namespace quench::gpe {

namespace {

constexpr ResultName kPotential{"potential"};
constexpr ResultName kInteraction{"interaction"};
constexpr ResultName kCoupling{"coupling"};
constexpr ResultName kDipolar{"dipolar"};
constexpr ResultName kNonlocal{"nonlocal"};
constexpr ResultName kExpectation{"expectation"};  // <psi|H|psi> for the local part of H
constexpr ResultName kPeakDensity{"peak_density"};
constexpr ResultName kOnEdge{"on_edge"};

// Nonzero on the faces of an isolated box. Walls are left out, since they may well confine a cloud.
Expr on_open_face(const Hamiltonian& hamiltonian) {
  const std::optional<Dipolar>& dipolar = hamiltonian.model.dipolar;
  Expr faces = 0;
  for (const int axis : axes_in(dipolar ? dipolar->isolated_axes : 0)) {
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

double nonlocal_energy(const DiagnosticsRow& row) {
  return row.contains(kNonlocalColumn) ? row.at(kNonlocalColumn) : 0;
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
  if (hamiltonian.long_range.empty()) return;
  const Values psi = loads(kPsi, hamiltonian.components());
  const std::vector<Expr> n = densities(psi);
  SpectralPipeline& pipeline = long_range_.emplace(domain, "long_range_energy", &hamiltonian.cache);
  const auto [dipolar, nonlocal] = hamiltonian.long_range.convolve(pipeline, 0, n);
  Reductions sums;
  if (hamiltonian.model.dipolar)
    sums.push_back(
        sum_of(kDipolar, std::inner_product(n.begin(), n.end(), dipolar.begin(), Expr(0))));
  if (hamiltonian.model.has_nonlocal())
    sums.push_back(sum_of(kNonlocal, nonlocal * total_density(psi)));
  pipeline.reduce(sums).end();
}

ByMember<DiagnosticsRow> Diagnostics::measure_members(State state, const Clock& clock) {
  local_.run(hamiltonian_.bindings(state.fields, clock));
  const double volume = domain_.grid().cell_volume();
  ByMember<LongRangeEnergies> long_range(domain_.members());
  if (long_range_) {
    const Model& model = hamiltonian_.model;
    std::vector<Field> work = domain_.make_fields(hamiltonian_.long_range.work_fields(), kComplex);
    long_range_->run({{kPsi, state.fields}, {kLongRangeWork, pointers(work)}, clock});
    long_range = long_range_->results().each([&](const MemberResults& own) {
      return LongRangeEnergies{model.dipolar ? own[kDipolar] * volume / 2 : 0,
                               model.has_nonlocal() ? own[kNonlocal] * volume / 2 : 0};
    });
  }
  const ByMember<KineticIntegrals> motion = kinetic_->measure(state, clock);
  const double rotation = frozen(real(hamiltonian_.model.rotation), clock).constant();
  return local_.results().each([&](const MemberResults& local) {
    return row_of({local, motion[local.member], long_range[local.member]}, rotation, clock);
  });
}

DiagnosticsRow Diagnostics::row_of(const Measured& measured, double rotation, const Clock& clock) {
  const MemberResults& local = measured.local;
  const KineticIntegrals& motion = measured.motion;
  const auto [dipolar, nonlocal] = measured.long_range;
  const double volume = domain_.grid().cell_volume();
  const auto integral = [&](const ResultName& name) { return local[name] * volume; };

  DiagnosticsRow row;
  double norm = 0;
  for (int a = 0; a < hamiltonian_.components(); ++a)
    norm += row[component_name("norm", a, hamiltonian_.components())] = integral(kNorm[a]);

  const double of_motion = motion.kinetic + motion.drift - rotation * motion.angular_momentum;
  const double energy = of_motion + integral(kPotential) + integral(kInteraction) +
                        integral(kCoupling) + dipolar + nonlocal;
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
  row.insert({{"norm", norm},
              {"energy", energy},
              {"energy_kinetic", motion.kinetic},
              {"energy_potential", integral(kPotential)},
              {"energy_interaction", integral(kInteraction)},
              {"energy_dipolar", dipolar},
              {"density_max", local[kPeakDensity]},
              {"chemical_potential",
               per_particle(of_motion + integral(kExpectation) + 2 * (dipolar + nonlocal))}});
  if (hamiltonian_.model.reports_nonlocal) row[kNonlocalColumn] = nonlocal;
  if (motion.tail) row["spectral_tail"] = per_particle(tail.tail);
  if (domain_.grid().dimensions > 1) row["angular_momentum"] = motion.angular_momentum;
  return row;
}

double long_range_energy(const DiagnosticsRow& row) {
  return row.at("energy_dipolar") + nonlocal_energy(row);
}

double interaction_energy(const DiagnosticsRow& row) {
  return row.at("energy_interaction") + long_range_energy(row);
}

double inner_energy(const DiagnosticsRow& row) {
  return row.at("energy_kinetic") + std::fabs(row.at("energy_interaction")) +
         std::fabs(row.at("energy_dipolar")) + std::fabs(nonlocal_energy(row));
}

}  // namespace quench::gpe

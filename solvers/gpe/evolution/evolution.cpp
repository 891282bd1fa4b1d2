#include "solvers/gpe/evolution/evolution.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "solvers/stage/formula_range.hpp"

namespace quench::gpe {
namespace {

// Adapts a finding that blames the grid to the method. The local split step adds its own advice,
// and for the others a tail that dies away before the largest wavenumber counts half.
Finding weighed(Finding finding, const SpectralTail& tail, const Model& model, const Grid& grid) {
  constexpr double kWeightIfUnaliased = 0.5;
  if (model.halo) {
    finding.diagnosis +=
        R"(. "local_split_step" needs those waves empty, and "split_step" does not)";
  } else if (tail.dies_away(grid)) {
    finding.value *= kWeightIfUnaliased;
  }
  return finding;
}

}  // namespace

void Evolution::control_steps_of(TimeIntegrator& integrator, const StartPoint& start) {
  std::vector<Expr> formulas = parts_of(hamiltonian_.model.coefficients());
  for (Expr& formula : formulas) formula = hamiltonian_.integrals.restored(formula);
  control_ = StepControl::make({domain_, stage_, integrator, formulas, start, notices_});
}

ByMember<std::vector<Finding>> Evolution::inspect_members(std::span<Numbers> memories) {
  ByMember<Findings> findings = inspect_box(memories);
  if (stage_.checks[Check::kSpectralTail]) inspect_tails(memories, findings);
  inspect_method(memories, findings);
  if (top_hats_.applies() && step() > 0) inspect_top_hats(findings);
  way_to_shorter_steps_ = control_->way_to_shorter_steps();
  for (Index member = 0; member < domain_.members(); ++member) {
    if (step() == 0 && stage_.evolves() && stage_.starts_smooth)
      inspect_start(member, findings[member]);
    inspect_norm(member, memories[member], findings[member]);
    inspect_energy(member, memories[member], findings[member]);
  }
  return findings;
}

double Evolution::phase_of_shortest_wave() const {
  return hamiltonian_.kinetic.highest_energy() * stage_.duration / hamiltonian_.model.hbar;
}

// A stage's first state need not fit the potential's jumps yet, so this is called only for later
// ones.
void Evolution::inspect_top_hats(std::span<Findings> findings) {
  ByMember<double> energies;
  for (const DiagnosticsRow& row : present_rows()) energies.push_back(inner_energy(row));
  const Bindings state =
      hamiltonian_.bindings(state_at_points().fields, stage_.clock_at(position()));
  for (std::size_t member = 0; const Finding& finding : top_hats_.inspect(state, energies))
    findings[member++].push_back(finding);
}

// The formulas of a start may each be resolved while their product is not, as when a kick adds to
// a cloud's own momentum. What lies beyond the largest wavenumber cannot be seen, so this measures
// the spectrum's height there. It counts the more, the longer the shortest waves have to act.
void Evolution::inspect_start(Index member, Findings& findings) {
  constexpr double kLongPhase = 40;
  const double weight = std::clamp(phase_of_shortest_wave() / kLongPhase, 1.0 / 16, 0.6);
  const SpectralTail& tail = diagnostics_.value().tails()[member];
  for (const int axis : axes_in(stage_.grid.long_axes())) {
    const double height =
        tail.at_nyquist[axis] / tail.norm * static_cast<double>(stage_.grid.points[axis]);
    findings.push_back(
        {Check::kSampling, weight * height,
         fmt::format("the grid is too coarse along {0} for the state that begins the stage: at the "
                     "largest wavenumber its spectrum is still {1:.2g} of its mean. Use more "
                     "points along {0}, unless the state fails to join up across the faces",
                     kAxisNames[axis], height)});
  }
}

// Thermal noise, and coefficients that are drawn at each point, fill the tail on purpose. A
// spectral method is exact up to the largest wavenumber, so a tail that ends before it counts less.
// The local split step moves the tail wrongly, so there it counts even if it was there at first.
void Evolution::inspect_tails(std::span<Numbers> memories, std::span<Findings> findings) {
  const Model& model = hamiltonian_.model;
  const bool is_filled =
      model.is_stochastic() || draws_at_each_point(parts_of(model.coefficients()));
  if (is_filled && !model.halo) return;
  const ByMember<SpectralTail> tails = spectral_tails(memories);
  ByMember<bool> unstable;  // measured once any member needs it
  for (std::size_t member = 0; member < tails.size(); ++member) {
    const SpectralTail& tail = tails[member];
    if (model.halo && (is_filled || !stage_.starts_smooth))
      inspect_rough_tail(tail, findings[member]);
    if (is_filled) continue;
    if (stage_.starts_smooth)
      remember_smooth_tail(model.halo ? SpectralTail{} : tail, memories[member]);
    const std::optional<double> gain = tail_gain(tail, finished(), memories[member]);
    if (!gain) continue;
    const bool is_exceeded = stage_.checks.is_exceeded(Check::kSpectralTail, *gain);
    if (is_exceeded && unstable.empty()) unstable = are_unstable();
    if (is_exceeded && unstable[member]) {
      findings[member].push_back(unstable_step_finding(*gain, *control_));
      continue;
    }
    findings[member].push_back(weighed(blame_grid(*gain, present_rows()[member], tail.worst_axis()),
                                       tail, model, stage_.grid));
  }
}

// The local split step gets the energy of the shortest waves wrong by about a tenth, so the tail of
// noise or of a jump counts as far as its phase goes wrong. Damping may yet remove that tail, and
// then only the end counts.
void Evolution::inspect_rough_tail(const SpectralTail& tail, Findings& findings) {
  constexpr double kErrorOfEnergy = 0.1;
  if (tail.norm == 0 || (!real(hamiltonian_.model.damping).is(0) && !finished())) return;
  double share = 0;
  for (const int axis : axes_in(stage_.grid.long_axes())) {
    if (Kinetic::can_be_cut(stage_.grid, axis)) share += tail.along[axis] / tail.norm;
  }
  const double weight = std::min(std::pow(kErrorOfEnergy * phase_of_shortest_wave(), 2), 1.0);
  findings.push_back(
      {Check::kSpectralTail, weight * share,
       fmt::format(
           "{:.2g} of the norm lies in the shortest waves, which \"local_split_step\" moves "
           "wrongly. Use method = \"split_step\", or leave those waves empty: give noise a "
           "k_max, or smooth a jump",
           std::min(share, 1.0))});
}

// A projector takes a little of the norm at every step, and SplitStep watches that loss itself.
void Evolution::inspect_norm(Index member, Numbers& memory, Findings& findings) {
  constexpr double kWeightWithCutoff = 0.1;
  const Model& model = hamiltonian_.model;
  if (model.has_loss() || !(real(model.damping).is(0) || model.holds_norm)) return;
  const double norm = present_rows()[member].at("norm");
  const double first = memory.try_emplace("norm", norm).first->second;
  if (first == 0) return;
  const double change = std::fabs(norm / first - 1);
  findings.push_back(
      {Check::kDrift, change * (model.cutoff ? kWeightWithCutoff : 1),
       fmt::format("the steps are too long: the norm, which this stage should keep, has moved by "
                   "{:.2g} of itself. {}",
                   change, way_to_shorter_steps_)});
}

// The energy is compared with its value when H last changed. It weights the shortest waves most,
// and a split step's own error makes it wobble without growing, so it may move ten times as far as
// the norm. Its scale leaves out the potential, whose zero is arbitrary; for the same reason, the
// energy of any atoms that the steps have lost is taken off.
void Evolution::inspect_energy(Index member, Numbers& memory, Findings& findings) {
  constexpr double kWeight = 0.1;
  constexpr double kRoundings = 1e4;
  const Model& model = hamiltonian_.model;
  if (model.has_loss() || !real(model.damping).is(0) || hamiltonian_.integrals.varies()) return;
  const DiagnosticsRow& row = present_rows()[member];
  const double norm = row.at("norm");
  const double energy = row.at("energy");
  if (norm == 0) return;
  const double now = stage_.clock_at(position()).stage_time;
  const auto since = memory.find("energy_since");
  if (since == memory.end() || !time_independence_.holds(member, since->second, now)) {
    memory["energy_since"] = now;
    memory["energy"] = energy / norm;
    memory["energy_scale"] = 0;
  }
  const double of_couplings =
      energy - row.at("energy_kinetic") - row.at("energy_potential") - interaction_energy(row);
  double& scale = memory["energy_scale"];
  scale = std::max({scale, (inner_energy(row) + std::fabs(of_couplings)) / norm,
                    hamiltonian_.kinetic.lowest_energy(),
                    kRoundings * epsilon(domain_.precision()) * std::fabs(energy / norm)});
  const double change = std::fabs(energy / norm - memory["energy"]) / scale;
  findings.push_back(
      {Check::kDrift, kWeight * change,
       fmt::format("the steps are too long: the energy, which this stage should keep, has moved by "
                   "{:.2g} of its kinetic and interaction parts. {}",
                   change, way_to_shorter_steps_)});
}

}  // namespace quench::gpe

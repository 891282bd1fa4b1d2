#include "solvers/gpe/core/stepper.hpp"

#include <fmt/format.h>

namespace quench::gpe {

GpeStepper::GpeStepper(Domain& domain, const Stage& stage, const Model& model, FieldSet psi,
                       Index step)
    : domain_(domain),
      stage_(stage),
      psi_(std::move(psi)),
      hamiltonian_(stage, model, domain),
      step_(step),
      edges_(domain, stage, hamiltonian_.model) {}

ByMember<DiagnosticsRow> GpeStepper::diagnose_members(State state) {
  rows_ = diagnostics_.value().measure_members(std::move(state), stage_.clock_at(position()));
  step_of_rows_ = step();
  return for_members(std::ssize(rows_), [&](Index member) {
    return hamiltonian_.model.units.for_user(rows_[member]);
  });
}

const ByMember<DiagnosticsRow>& GpeStepper::present_rows() {
  if (step_of_rows_ != step()) GpeStepper::diagnose_members(state());
  return rows_;
}

ByMember<std::vector<Finding>> GpeStepper::inspect_box(std::span<Numbers> memories) {
  ByMember<std::optional<double>> energies;
  for (const DiagnosticsRow& row : present_rows()) {
    const double norm = row.at("norm");
    energies.push_back(norm == 0 ? std::nullopt : std::optional(inner_energy(row) / norm));
  }
  if (!stage_.checks[Check::kEdge] ||
      std::ranges::none_of(energies, [](const auto& energy) { return energy.has_value(); }))
    return ByMember<std::vector<Finding>>(memories.size());
  const State now = state_at_points();
  const Clock clock = stage_.clock_at(position());
  return edges_.inspect(now.fields, clock, hamiltonian_.bindings(now.fields, clock), energies,
                        memories);
}

Finding GpeStepper::blame_grid(double tail, const DiagnosticsRow& row, const char* axis) {
  const bool attracts = interaction_energy(row) < 0;
  return {
      Check::kSpectralTail, tail,
      fmt::format("the grid does not resolve psi along {0}: {1:.2g} of the norm is in its "
                  "shortest waves. Use more points along {0}{2}",
                  axis, tail, attracts ? ", unless the attraction makes the cloud collapse" : "")};
}

ByMember<std::vector<Finding>> GpeStepper::inspect_members(std::span<Numbers> memories) {
  ByMember<std::vector<Finding>> findings = inspect_box(memories);
  for (std::size_t member = 0; const SpectralTail& tail : diagnostics_.value().tails()) {
    findings[member].push_back(blame_grid(tail.tail / tail.norm, rows_[member], tail.worst_axis()));
    ++member;
  }
  return findings;
}

}  // namespace quench::gpe

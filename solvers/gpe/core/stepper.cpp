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

DiagnosticsRow GpeStepper::diagnose(State state) {
  row_ = diagnostics_.value().measure(std::move(state), stage_.clock_at(position()));
  step_of_row_ = step();
  return row_;
}

const DiagnosticsRow& GpeStepper::present_row() {
  if (step_of_row_ != step()) GpeStepper::diagnose(state());
  return row_;
}

void GpeStepper::inspect_box(Numbers& memory, std::vector<Finding>& findings) {
  const DiagnosticsRow& row = present_row();
  if (row.at("norm") == 0 || !stage_.checks[Check::kEdge]) return;
  const State now = state_at_points();
  const Clock clock = stage_.clock_at(position());
  std::ranges::copy(edges_.inspect(now.fields, clock, hamiltonian_.bindings(now.fields, clock),
                                   inner_energy(row) / row.at("norm"), memory),
                    std::back_inserter(findings));
}

void GpeStepper::blame_grid(double tail, std::vector<Finding>& findings, const char* axis) {
  const DiagnosticsRow& row = present_row();
  const bool attracts = row.at("energy_interaction") + row.at("energy_dipolar") < 0;
  findings.push_back(
      {Check::kSpectralTail, tail,
       fmt::format("the grid does not resolve psi along {0}: {1:.2g} of the norm is in its "
                   "shortest waves. Use more points along {0}{2}",
                   axis, tail,
                   attracts ? ", unless the attraction makes the cloud collapse" : "")});
}

std::vector<Finding> GpeStepper::inspect(Numbers& memory) {
  std::vector<Finding> findings;
  inspect_box(memory, findings);
  const SpectralTail& tail = diagnostics_.value().tail();
  blame_grid(tail.tail / tail.norm, findings, tail.worst_axis());
  return findings;
}

}  // namespace quench::gpe

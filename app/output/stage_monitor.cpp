#include "app/output/stage_monitor.hpp"

#include "kernels/profiler_range.hpp"

namespace quench::app {

StageMonitor::StageMonitor(Domain& domain, const Problem& problem, std::size_t index,
                           Stepper& stepper)
    : domain_(domain),
      problem_(problem),
      stage_(problem.stages[index]),
      stepper_(stepper),
      derived_(domain, problem, index, stage_.operators_in_outputs),
      user_diagnostics_(domain, stage_, variables(), interpolation()) {
  if (stage_.finds_modes()) observers_.push_back(make_modes_observer(*this));
  if (stage_.has_solid_mask_file()) observers_.push_back(make_solid_mask_observer(*this));
  if (stage_.observables.vortices) observers_.push_back(make_vortex_observer(*this));
}

ByMember<DiagnosticsRow> StageMonitor::measure_members() {
  const ProfilerRange range("diagnostics");
  State now = state();
  ByMember<DiagnosticsRow> rows = user_diagnostics_.measure(now, clock());
  for (const auto& observer : observers_) observer->measure(now, rows);
  // The stepper comes last, because it may overwrite the copies and needs the pool's spare fields.
  now.derived.clear();
  ByMember<DiagnosticsRow> own = stepper_.diagnose_members(std::move(now));
  for (std::size_t member = 0; member < rows.size(); ++member) {
    for (auto& [name, value] : rows[member]) own[member].insert_or_assign(name, value);
  }
  return own;
}

State state_between_stages(const Problem& problem, Solver& solver) {
  const RestartState restart_state = solver.restart_state();
  State state;
  for (const NamedFormula& field : problem.state_fields())
    state.fields.push_back(restart_state.fields.at(field.name));
  return state;
}

}  // namespace quench::app

#include "app/driver/restore.hpp"

#include <fmt/format.h>

#include "app/driver/resume.hpp"
#include "io/run/run_directory.hpp"
#include "solvers/problem/finite_check.hpp"

namespace quench::app {

RunState restore(const Problem& problem, const io::RestartPoint& point, Domain& domain, Log& log) {
  for (const Warning& warning : check_formulas(problem, domain)) {
    log.warn(warning);
  }
  const std::size_t index = point.summary.stages.size() - 1;
  const Stage& stage = problem.stages[index];
  const Index step = point.summary.stages.back().steps;
  const double elapsed = stage.adaptive ? point.standing.elapsed
                                        : stage.clock_at(static_cast<double>(step))[kStageTime];
  log.say(fmt::format("Resuming from {}: stage {}, {} {}, t = {:g}", point.file.string(), index + 1,
                      stage.is_stationary() ? "iteration" : "step", step, stage.start + elapsed));

  const SavedState saved = point.saved(problem, index);
  RunState started{problem.make_solver(domain), index, StartPoint{step, elapsed}};
  if (!point.standing.between_stages) {
    started.stepper = started.solver->resume_stage(index, {step, elapsed, &saved});
    return started;
  }
  restore(domain, saved, started.solver->restart_state());
  if (!is_extended(problem, point.summary)) {
    ++started.stage;
    started.start_point.reset();
  }
  return started;
}

RunState take_over(const Problem& problem, const io::RestartPoint& point, Domain& domain,
                   Log& log) {
  RunState started{problem.make_solver(domain), point.summary.stages.size()};
  const bool resamples = problem.has_new_grid(started.stage);
  if (resamples) log.say(fmt::format("Resampling onto {} points", domain.grid().describe_shape()));
  restore(domain, point.saved(problem, started.stage), started.solver->restart_state());
  domain.ranks().on_root([&] { remove(point.file.parent_path() / io::kHandoverFile); });
  if (!resamples) return started;
  const DiagnosticsRow& before = point.summary.stages.back().last.values;
  for (const Warning& warning : started.solver->note_new_grid(started.stage, before))
    log.warn(warning);
  return started;
}

}  // namespace quench::app

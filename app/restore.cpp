#include "app/restore.hpp"

#include <fmt/format.h>

#include "app/resumption.hpp"
#include "io/run_directory.hpp"
#include "solvers/finite_check.hpp"

namespace quench::app {

Started restore(const Problem& problem, const io::RestartPoint& point, Domain& domain, Log& log) {
  for (const Warning& warning : check_formulas(problem, domain)) {
    log.warn(warning);
  }
  const std::size_t index = point.summary.stages.size() - 1;
  const Stage& stage = problem.stages[index];
  const Index step = point.summary.stages.back().steps;
  const double elapsed = stage.free_steps ? point.standing.elapsed
                                          : stage.clock_at(static_cast<double>(step))[kStageTime];
  log.say(fmt::format("Resuming from {}: stage {}, {} {}, t = {:g}", point.file.string(), index + 1,
                      stage.is_solve() ? "iteration" : "step", step, stage.start + elapsed));

  const Saved saved = point.saved(problem, index);
  Started started{problem.make_solver(domain), index, Onset{step, elapsed}};
  if (!point.standing.between_stages) {
    started.stepper = started.solver->resume_stage(index, {step, elapsed, &saved});
    return started;
  }
  recall(domain, saved, started.solver->memory());
  if (!is_extended(problem, point.summary)) {
    ++started.stage;
    started.onset.reset();
  }
  return started;
}

Started take_over(const Problem& problem, const io::RestartPoint& point, Domain& domain, Log& log) {
  Started started{problem.make_solver(domain), point.summary.stages.size()};
  const bool resamples = problem.has_new_grid(started.stage);
  if (resamples) log.say(fmt::format("Resampling onto {} points", domain.grid().describe_shape()));
  recall(domain, point.saved(problem, started.stage), started.solver->memory());
  domain.ranks().on_root([&] { remove(point.file.parent_path() / io::kHandoverFile); });
  if (!resamples) return started;
  const Row& before = point.summary.stages.back().last.values;
  for (const Warning& warning : started.solver->note_new_grid(started.stage, before))
    log.warn(warning);
  return started;
}

}  // namespace quench::app

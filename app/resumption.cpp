#include "app/resumption.hpp"

#include <fmt/core.h>

#include "io/deck/changes.hpp"
#include "io/run_directory.hpp"
#include "solvers/errors.hpp"
#include "solvers/finite_check.hpp"

namespace quench::app {
namespace {

bool is_extended(const Problem& problem, const io::Summary& summary) {
  return problem.stages[summary.stages.size() - 1].duration > summary.stages.back().duration;
}

}  // namespace

Resumption find_resumption(const io::Deck& deck, const std::filesystem::path& directory,
                           const Communicator& ranks, Log& log) {
  const auto require_same_past = [&](const io::RestartPoint& point) {
    ranks.agree([&] { io::require_same_past(deck, point.deck, point.summary.stages); });
  };
  const std::optional<io::RestartPoint> finish = io::find_finish(ranks, directory);
  if (finish) {
    require_same_past(*finish);
    const bool goes_further = deck.problem->stages.size() > finish->summary.stages.size() ||
                              is_extended(*deck.problem, finish->summary);
    if (!goes_further || !finish->file.empty()) return {!goes_further, finish, {}};
  }

  const io::CheckpointSearch search = io::find_checkpoint(ranks, directory);
  Resumption resumption{false, search.newest_good, {}};
  for (const auto& [path, fault] : search.damaged) {
    log.warn({path, fmt::format("{} is damaged: {}", path.string(), fault)});
    resumption.damaged.push_back(path);
  }
  if (resumption.point) {
    require_same_past(*resumption.point);
  } else if (!search.damaged.empty()) {
    throw SharedError(Failure::kSystem,
                      fmt::format("{}: every checkpoint is damaged. Restore one, or start again "
                                  "with --overwrite",
                                  directory.string()));
  } else if (finish) {
    throw InputError(fmt::format(
        "{}: the run has finished, but there is neither {} nor a checkpoint to go on from. Start "
        "again with --overwrite, and leave output.states on",
        directory.string(), io::state_file(std::ssize(finish->summary.stages))));
  }
  return resumption;
}

Started restore(const Problem& problem, const io::RestartPoint& point, Domain& domain, Log& log) {
  for (const Warning& warning : check_formulas(problem, domain, domain.block(Layout::kHome))) {
    log.warn(warning);
  }
  const std::size_t index = point.summary.stages.size() - 1;
  const Stage& stage = problem.stages[index];
  const Index step = point.summary.stages.back().steps;
  const double elapsed = stage.free_steps ? point.standing.elapsed
                                          : stage.clock_at(static_cast<double>(step))[kStageTime];
  log.say(fmt::format("Resuming from {}: stage {}, {} {}, t = {:g}", point.file.string(), index + 1,
                      stage.is_solve() ? "iteration" : "step", step, stage.start + elapsed));

  const Saved saved = point.saved(problem.grid);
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

}  // namespace quench::app

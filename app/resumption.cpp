#include "app/resumption.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/deck/changes.hpp"
#include "io/run_directory.hpp"
#include "solvers/errors.hpp"
#include "solvers/finite_check.hpp"

namespace quench::app {
namespace {

bool is_extended(const Problem& problem, const io::Summary& summary) {
  return problem.stages[summary.stages.size() - 1].duration > summary.stages.back().duration;
}

// Solves wrote frames because they ended the run. If it now goes on, that time's frames are the
// next stage's to write.
io::RestartPoint without_solves_frames(const Problem& problem, io::RestartPoint point) {
  const std::span begun = std::span(problem.stages).first(point.summary.stages.size());
  if (std::ranges::all_of(begun, &Stage::is_solve)) {
    point.summary.snapshots = {};
    point.summary.views.clear();
    point.summary.vortices = {};
  }
  return point;
}

}  // namespace

Resumption find_resumption(const io::Deck& deck, const std::filesystem::path& directory,
                           const Communicator& ranks, Log& log) {
  const Problem& problem = *deck.problem;
  const auto require_same_past = [&](const io::RestartPoint& point) {
    ranks.on_root([&] { io::require_same_past(deck, point.deck, point.summary.stages); });
  };
  const io::FinishSearch finish = io::find_finish(ranks, directory);
  if (finish.point) {
    require_same_past(*finish.point);
    const io::Summary& summary = finish.point->summary;
    if (problem.stages.size() == summary.stages.size() && !is_extended(problem, summary)) {
      return {.is_finished = true};
    }
    if (finish.fault.empty()) return {.point = without_solves_frames(problem, *finish.point)};
  }

  const io::CheckpointSearch search = io::find_checkpoint(ranks, directory);
  Resumption resumption;
  for (const auto& [path, fault] : search.damaged) {
    log.warn({path, fmt::format("{} is damaged: {}", path.string(), fault)});
    resumption.damaged.push_back(path);
  }
  if (search.newest_good) {
    require_same_past(*search.newest_good);
    resumption.point = without_solves_frames(problem, *search.newest_good);
    if (!finish.fault.empty()) {
      log.warn({"rewound", finish.fault + "; what followed the last checkpoint is done again"});
    }
  } else if (!search.damaged.empty()) {
    throw SharedError(Failure::kSystem,
                      fmt::format("{}: every checkpoint is damaged. Restore one, or start again "
                                  "with --overwrite",
                                  directory.string()));
  } else if (!finish.fault.empty()) {
    throw InputError(
        finish.fault +
        ", and there is no checkpoint to go on from; restore it, or start again with --overwrite");
  } else if (!deck.missing_initial.empty()) {
    throw InputError(deck.missing_initial);
  }
  return resumption;
}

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

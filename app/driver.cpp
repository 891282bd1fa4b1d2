#include "app/driver.hpp"

#include <algorithm>

#include "app/progress.hpp"
#include "app/schedule.hpp"

namespace quench::app {
namespace {

class StageRun {
 public:
  StageRun(const Problem& problem, std::size_t index, Stepper& stepper, Backend& backend,
           Recorder& recorder, Log& log, bool quiet)
      : problem_(problem),
        stage_(problem.stages[index]),
        stepper_(stepper),
        backend_(backend),
        recorder_(recorder),
        log_(log),
        rows_(Schedule::of_diagnostics(stage_)),
        snapshots_(Schedule::of_snapshots(stage_)),
        progress_(problem, index, log, quiet) {}

  void run() {
    Row row = observe();
    while (!stepper_.finished()) {
      advance_to(
          std::min(rows_.next_after(stepper_.step()), snapshots_.next_after(stepper_.step())));
      row = observe();
    }
    progress_.finish(stepper_.step());
    recorder_.write_state();
    stepper_.conclude(row);
  }

 private:
  // In bursts, so that progress shows between distant outputs. The ranks' bursts need not match.
  void advance_to(Index target) {
    while (stepper_.step() < target && !stepper_.finished()) {
      const Index burst = progress_.steps_between_updates(stepper_.step());
      stepper_.advance(std::min(burst, target - stepper_.step()));
      if (stepper_.step() < target) backend_.synchronize();
      progress_.update(stepper_.step());
    }
  }

  // Always measures, so that no snapshot of a broken state is written.
  Row observe() {
    const Index step = stepper_.step();
    const bool last = stepper_.finished();
    recorder_.note_stage(progress_.seconds());
    Row row = recorder_.measure();
    if (last || rows_.is_due(step)) recorder_.write_row(row);
    if (stage_.is_solve() ? last && &stage_ == &problem_.stages.back() : snapshots_.is_due(step)) {
      recorder_.write_snapshot();
    }
    recorder_.note_stage(progress_.seconds());

    progress_.take(row);
    if (last || !stage_.is_solve()) {
      for (const Warning& warning : problem_.warnings(row)) log_.warn(warning);
    }
    return row;
  }

  const Problem& problem_;
  const Stage& stage_;
  Stepper& stepper_;
  Backend& backend_;
  Recorder& recorder_;
  Log& log_;
  Schedule rows_;
  Schedule snapshots_;
  Progress progress_;
};

}  // namespace

void drive(const Problem& problem, Started started, Backend& backend, Recorder& recorder, Log& log,
           bool quiet) {
  for (std::size_t index = 0; index < problem.stages.size(); ++index) {
    log.say(describe_stage(problem, index));
    const std::unique_ptr<Stepper> stepper =
        index == 0 ? std::move(started.stepper) : started.solver->begin_stage(index);
    recorder.begin_stage(index, *stepper);
    backend.synchronize();  // so that compilation stays out of the stage's time
    StageRun(problem, index, *stepper, backend, recorder, log, quiet).run();
  }
}

}  // namespace quench::app

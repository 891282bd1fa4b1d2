#include "app/driver.hpp"

#include <algorithm>

#include "app/progress.hpp"
#include "app/schedule.hpp"

namespace quench::app {
namespace {

class StageRun {
 public:
  StageRun(const Problem& problem, std::size_t index, Stepper& stepper, Domain& domain,
           Recorder& recorder, Log& log, bool quiet)
      : problem_(problem),
        stage_(problem.stages[index]),
        stepper_(stepper),
        domain_(domain),
        recorder_(recorder),
        log_(log),
        rows_(Schedule::of_diagnostics(stage_)),
        snapshots_(Schedule::of_snapshots(stage_)),
        progress_(problem, index, stepper, log, quiet) {}

  void run() {
    Row row = observe();
    while (!stepper_.finished()) {
      const double now = stepper_.position();
      advance_to(std::min(rows_.next_after(now), snapshots_.next_after(now)));
      row = observe();
    }
    progress_.finish();
    recorder_.write_state();
    stepper_.conclude(row);
  }

 private:
  // In bursts, so that progress shows between distant outputs. They must match on all ranks,
  // because a stepper may group its steps by them.
  void advance_to(double target) {
    stepper_.stop_at(target);
    while (stepper_.position() < target && !stepper_.finished()) {
      double burst = domain_.ranks().fold(progress_.steps_between_updates(), Fold::kMin);
      if (!stage_.free_steps) burst = std::min(burst, target - stepper_.position());
      stepper_.advance(static_cast<Index>(burst));
      if (stepper_.position() < target) domain_.backend().synchronize();
      progress_.update();
    }
  }

  // Always measures, so that no snapshot of a broken state is written.
  Row observe() {
    const double now = stepper_.position();
    const bool last = stepper_.finished();
    recorder_.note_stage(progress_.seconds());
    Row row = recorder_.measure();
    if (last || rows_.is_due(now)) recorder_.write_row(row);
    if (stage_.is_solve() ? last && &stage_ == &problem_.stages.back() : snapshots_.is_due(now)) {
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
  Domain& domain_;
  Recorder& recorder_;
  Log& log_;
  Schedule rows_;
  Schedule snapshots_;
  Progress progress_;
};

}  // namespace

void drive(const Problem& problem, Started started, Domain& domain, Recorder& recorder, Log& log,
           bool quiet) {
  for (std::size_t index = 0; index < problem.stages.size(); ++index) {
    log.say(describe_stage(problem, index));
    const std::unique_ptr<Stepper> stepper =
        index == 0 ? std::move(started.stepper) : started.solver->begin_stage(index);
    recorder.begin_stage(index, *stepper);
    domain.backend().synchronize();  // so that compilation stays out of the stage's time
    StageRun(problem, index, *stepper, domain, recorder, log, quiet).run();
  }
}

}  // namespace quench::app

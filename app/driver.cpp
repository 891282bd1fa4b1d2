#include "app/driver.hpp"

#include <algorithm>
#include <utility>

#include "app/progress.hpp"
#include "app/schedule.hpp"

namespace quench::app {
namespace {

class StageRun {
 public:
  StageRun(const Job& job, std::size_t index, Stepper& stepper)
      : job_(job),
        index_(index),
        stage_(job.problem.stages[index]),
        stepper_(stepper),
        recorder_(job.recorder),
        rows_(Schedule::of_diagnostics(stage_)),
        snapshots_(Schedule::of_snapshots(stage_)),
        earlier_seconds_(recorder_.stage_summary().seconds),
        progress_(job.problem, index, stepper, job.log, job.quiet) {}

  // Says whether the stage came to its end. What is due where it resumes has been written.
  bool run(bool resumes) {
    Row row = resumes ? recorder_.stage_summary().last.values : observe();
    progress_.take(row);
    while (!stepper_.finished()) {
      const double now = stepper_.position();
      if (!advance_to(std::min(rows_.next_after(now), snapshots_.next_after(now)))) return false;
      row = observe();
    }
    recorder_.await_snapshots();
    note_time();
    progress_.finish();
    recorder_.write_state();
    stepper_.conclude(row);
    return true;
  }

 private:
  void note_time() { recorder_.note_stage(earlier_seconds_ + progress_.seconds()); }

  // In bursts, so that progress shows and a stop is heeded between distant outputs. They must match
  // on all ranks, because a stepper may group its steps by them. Says whether it got there.
  bool advance_to(double target) {
    stepper_.stop_at(target);
    while (stepper_.position() < target && !stepper_.finished()) {
      recorder_.collect_snapshots();
      const auto write_checkpoint = [&] {
        note_time();
        recorder_.write_checkpoint();
      };
      if (job_.watch.attend(index_, write_checkpoint)) return false;

      double burst = job_.domain.ranks().fold(progress_.steps_between_updates(), Fold::kMin);
      burst = std::min(burst, job_.watch.steps_left());
      if (!stage_.free_steps) burst = std::min(burst, target - stepper_.position());
      const Index before = stepper_.step();
      stepper_.advance(static_cast<Index>(burst));
      job_.watch.note_progress(stepper_.step() - before);
      if (stepper_.position() < target) job_.domain.backend().synchronize();
      progress_.update();
    }
    return true;
  }

  // Always measures, so that no snapshot of a broken state is written.
  Row observe() {
    const double now = stepper_.position();
    const bool last = stepper_.finished();
    note_time();
    Row row = recorder_.measure();
    if (last || rows_.is_due(now)) recorder_.write_row(row);
    if (stage_.is_solve() ? last && &stage_ == &job_.problem.stages.back()
                          : snapshots_.is_due(now)) {
      recorder_.write_snapshot();
    }

    progress_.take(row);
    if (last || !stage_.is_solve()) {
      for (const Warning& warning : job_.problem.warnings(row)) job_.log.warn(warning);
    }
    return row;
  }

  const Job& job_;
  std::size_t index_;
  const Stage& stage_;
  Stepper& stepper_;
  Recorder& recorder_;
  Schedule rows_;
  Schedule snapshots_;
  double earlier_seconds_;
  Progress progress_;
};

// Says whether the stage came to its end.
bool run_stage(const Job& job, Started& started) {
  const std::size_t index = started.stage;
  job.log.say(describe_stage(job.problem, index));
  const std::optional<Onset> onset = std::exchange(started.onset, std::nullopt);
  std::unique_ptr<Stepper> stepper = std::move(started.stepper);
  if (!stepper) {
    stepper =
        onset ? started.solver->resume_stage(index, *onset) : started.solver->begin_stage(index);
  }
  job.recorder.begin_stage(index, *stepper);
  job.domain.backend().synchronize();  // so that compilation stays out of the stage's time
  return StageRun(job, index, *stepper).run(onset.has_value());
}

}  // namespace

void drive(const Job& job, Started started) {
  const std::size_t count = job.problem.stages.size();
  const auto write_checkpoint = [&] {
    job.recorder.write_checkpoint_between_stages(*started.solver);
  };
  for (; started.stage < count && run_stage(job, started); ++started.stage) {
    job.watch.note_progress(0);
    if (started.stage + 1 < count && job.watch.attend(started.stage, write_checkpoint)) return;
  }
}

}  // namespace quench::app

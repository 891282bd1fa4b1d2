#include "app/driver/time_loop.hpp"

#include <algorithm>
#include <utility>

#include "app/driver/progress.hpp"
#include "app/setup/output_schedule.hpp"
#include "solvers/base/errors.hpp"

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
        snapshots_(Schedule::of_frames(stage_, stage_.snapshot_every)),
        earlier_seconds_(recorder_.stage_summary().seconds),
        progress_(job.problem, index, stepper, job.log, job.quiet) {
    for (const OutputView& view : stage_.observables.views)
      views_.push_back(Schedule::of_frames(stage_, view.every));
  }

  // Says whether the stage came to its end. What is due where it resumes has been written.
  bool run(bool resumes) {
    DiagnosticsRow row = resumes ? recorder_.stage_summary().last.values : observe();
    progress_.take(row);
    while (!stepper_.finished()) {
      if (!advance_to(next_output())) return false;
      // Views may come often, and cost less than a measurement.
      if (needs_measuring()) {
        row = observe();
      } else {
        write_views();
      }
    }
    recorder_.series().await_writes();
    note_time();
    progress_.finish();
    try {
      stepper_.conclude(row);
    } catch (const NumericalError&) {
      recorder_.write_state(io::kFailed);  // for the user to look at, and for no job to go on from
      throw;
    }
    recorder_.write_state(io::kStopped);
    return true;
  }

 private:
  void note_time() { recorder_.note_stage(earlier_seconds_ + progress_.seconds()); }

  [[nodiscard]] double next_output() const {
    const double now = stepper_.position();
    double next = std::min(rows_.next_after(now), snapshots_.next_after(now));
    for (const Schedule& view : views_) next = std::min(next, view.next_after(now));
    return next;
  }

  [[nodiscard]] bool needs_measuring() const {
    const double now = stepper_.position();
    return stepper_.finished() || rows_.is_due(now) || snapshots_.is_due(now);
  }

  [[nodiscard]] bool is_frame_due(const Schedule& frames) const {
    return job_.problem.has_frames(index_) &&
           (stage_.is_stationary() ? stepper_.finished() : frames.is_due(stepper_.position()));
  }

  void write_views() {
    std::vector<std::size_t> due;
    for (std::size_t i = 0; i < views_.size(); ++i) {
      if (is_frame_due(views_[i])) due.push_back(i);
    }
    recorder_.write_views(std::move(due));
  }

  // In bursts, so that progress shows and a stop is heeded between distant outputs. They must match
  // on all ranks, because a stepper may group its steps by them. Says whether it got there.
  bool advance_to(double target) {
    stepper_.stop_at(target);
    while (stepper_.position() < target && !stepper_.finished()) {
      recorder_.series().collect();
      const auto write_checkpoint = [&] {
        note_time();
        recorder_.write_checkpoint();
      };
      if (job_.watch.poll(index_, write_checkpoint)) return false;

      double burst =
          job_.domain.ranks().allreduce(progress_.steps_between_updates(), ReduceOp::kMin);
      burst = std::min(burst, job_.watch.steps_left());
      if (!stage_.adaptive) burst = std::min(burst, target - stepper_.position());
      const Index before = stepper_.step();
      stepper_.advance(static_cast<Index>(burst));
      job_.watch.note_progress(stepper_.step() - before);
      if (stepper_.position() < target) job_.domain.backend().synchronize();
      progress_.update();
    }
    return true;
  }

  // Always measures, so that no snapshot of a broken state is written.
  DiagnosticsRow observe() {
    const double now = stepper_.position();
    const bool last = stepper_.finished();
    note_time();
    DiagnosticsRow row = recorder_.measure();
    if (last || rows_.is_due(now)) recorder_.write_row(row);
    write_views();
    if (is_frame_due(snapshots_)) recorder_.write_snapshot();

    progress_.take(row);
    if (last || !stage_.is_stationary()) {
      for (const Warning& warning : stepper_.warnings()) job_.log.warn(warning);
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
  std::vector<Schedule> views_;
  double earlier_seconds_;
  Progress progress_;
};

// Says whether the stage came to its end.
bool run_stage(const Job& job, RunState& started) {
  const std::size_t index = started.stage;
  job.log.say(describe_stage(job.problem, index));
  job.recorder.note_attempt(index);
  const std::optional<StartPoint> start_point = std::exchange(started.start_point, std::nullopt);
  std::unique_ptr<Stepper> stepper = std::move(started.stepper);
  if (!stepper) {
    stepper = start_point ? started.solver->resume_stage(index, *start_point)
                          : started.solver->begin_stage(index);
  }
  if (const auto warning = crowded_sweeps(job.domain.backend())) job.log.warn(*warning);
  job.recorder.begin_stage(index, *stepper);
  job.domain.backend().synchronize();  // so that compilation stays out of the stage's time
  return StageRun(job, index, *stepper).run(start_point.has_value());
}

}  // namespace

std::optional<io::RestartPoint> drive(const Job& job, RunState started) {
  const std::size_t count = job.problem.stages.size();
  const auto write_checkpoint = [&] {
    job.recorder.write_checkpoint_between_stages(*started.solver);
  };
  for (; started.stage < count; ++started.stage) {
    if (!job.problem.runs_on(job.domain, started.stage))
      return job.recorder.hand_over(*started.solver);
    if (!run_stage(job, started)) break;
    job.watch.note_progress(0);
    if (started.stage + 1 < count && job.watch.poll(started.stage, write_checkpoint)) break;
  }
  return std::nullopt;
}

}  // namespace quench::app

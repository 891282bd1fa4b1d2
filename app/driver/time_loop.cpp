#include "app/driver/time_loop.hpp"

#include <algorithm>

#include "app/driver/preflight.hpp"
#include "app/driver/progress.hpp"
#include "app/setup/output_schedule.hpp"
#include "solvers/base/errors.hpp"

namespace quench::app {
namespace {

class TimeLoop {
 public:
  TimeLoop(Simulation& simulation, Recorder& recorder, StopPolicy& stop_policy, Log& log,
           bool quiet)
      : simulation_(simulation),
        recorder_(recorder),
        stop_policy_(stop_policy),
        log_(log),
        progress_(simulation, log, quiet) {}

  bool run() {
    // The job that began a resumed stage has written the output that is due at its start.
    DiagnosticsRow row =
        simulation_.is_resumed() ? recorder_.stage_summary().last.values : measure_and_write();
    progress_.set_row(row);
    while (!stepper_.finished()) {
      if (!advance_unless_stopped(next_output())) return false;
      const double now = stepper_.position();
      if (stepper_.finished() || rows_.is_due(now) || snapshots_.is_due(now)) {
        row = measure_and_write();
      } else {
        write_views();  // Views may be frequent, and cost less than a row of diagnostics.
      }
    }
    recorder_.series().await_writes();
    update_stage_summary();
    progress_.finish();
    try {
      stepper_.conclude(row);
    } catch (const NumericalError&) {
      recorder_.write_state(io::kFailed);  // The user can inspect it, but no job resumes from it.
      throw;
    }
    recorder_.write_state(io::kStopped);
    return true;
  }

 private:
  // Steps in bursts, so that progress shows and a stop is heeded between distant outputs. All ranks
  // must take the same bursts, because a stepper may fuse the steps within one.
  bool advance_unless_stopped(double target) {
    const auto write_checkpoint = [&] {
      update_stage_summary();
      recorder_.write_checkpoint();
    };
    stepper_.stop_at(target);  // A checkpoint holds the steps that were planned for the target.
    while (!simulation_.has_reached(target)) {
      recorder_.series().collect();
      if (stop_policy_.poll(simulation_.stage_index(), write_checkpoint)) return false;
      const double burst =
          simulation_.ranks().allreduce(progress_.steps_between_updates(), ReduceOp::kMin);
      stop_policy_.note_progress(
          simulation_.advance_towards(target, std::min(burst, stop_policy_.steps_left())));
      if (stepper_.position() < target) simulation_.backend().synchronize();
      progress_.update();
    }
    return true;
  }

  // Measures even if no row is due, so that no snapshot of a diverged state is written.
  DiagnosticsRow measure_and_write() {
    const bool is_last = stepper_.finished();
    update_stage_summary();
    DiagnosticsRow row = simulation_.diagnostics();
    if (is_last || rows_.is_due(stepper_.position())) recorder_.write_row(row);
    write_views();
    if (is_frame_due(snapshots_)) recorder_.write_snapshot();
    progress_.set_row(row);
    if (is_last || !stage_.is_stationary()) log_.warn_all(stepper_.warnings());
    return row;
  }

  void write_views() {
    std::vector<std::size_t> due;
    for (std::size_t i = 0; i < stage_.observables.views.size(); ++i) {
      if (is_frame_due(Schedule::of_frames(stage_, stage_.observables.views[i].every)))
        due.push_back(i);
    }
    recorder_.write_views(std::move(due));
  }

  void update_stage_summary() {
    recorder_.stage_summary().steps = stepper_.step();
    recorder_.stage_summary().seconds = earlier_seconds_ + progress_.seconds();
  }

  [[nodiscard]] double next_output() const {
    const double now = stepper_.position();
    double next = std::min(rows_.next_after(now), snapshots_.next_after(now));
    for (const OutputView& view : stage_.observables.views)
      next = std::min(next, Schedule::of_frames(stage_, view.every).next_after(now));
    return next;
  }

  [[nodiscard]] bool is_frame_due(const Schedule& frames) const {
    return simulation_.problem().has_frames(simulation_.stage_index()) &&
           (stage_.is_stationary() ? stepper_.finished() : frames.is_due(stepper_.position()));
  }

  Simulation& simulation_;
  Recorder& recorder_;
  StopPolicy& stop_policy_;
  Log& log_;
  const Stage& stage_ = simulation_.stage();
  Stepper& stepper_ = simulation_.stepper();
  Schedule rows_ = Schedule::of_diagnostics(stage_);
  Schedule snapshots_ = Schedule::of_frames(stage_, stage_.snapshot_every);
  double earlier_seconds_ = recorder_.stage_summary().seconds;  // spent by earlier jobs
  Progress progress_;
};

}  // namespace

bool run_stage(Simulation& simulation, Recorder& recorder, StopPolicy& stop_policy, Log& log,
               bool quiet) {
  log.say(describe_stage(simulation.problem(), simulation.stage_index()));
  simulation.begin_stage();
  if (const auto warning = unfused_sweep_warning(simulation.backend())) log.warn(*warning);
  recorder.begin_stage(simulation.stage_index(), simulation.monitor());
  simulation.backend().synchronize();  // Compilation must not count towards the stage's time.
  return TimeLoop(simulation, recorder, stop_policy, log, quiet).run();
}

}  // namespace quench::app

#include "app/driver/time_loop.hpp"

#include <algorithm>

#include "app/driver/preflight.hpp"
#include "app/driver/progress.hpp"
#include "app/driver/verdict.hpp"
#include "app/setup/output_schedule.hpp"
#include "solvers/base/errors.hpp"

namespace quench::app {
namespace {

struct TimeLoop {
  Simulation& simulation;
  Recorder& recorder;
  StopPolicy& stop_policy;
  Log& log;
  Progress progress;
  const Stage& stage = simulation.stage();
  Stepper& stepper = simulation.stepper();
  Schedule rows = Schedule::of_diagnostics(stage);
  Schedule snapshots = Schedule::of_frames(stage, stage.snapshot_every);
  Schedule checks = simulation.problem().is_checked() ? Schedule::of_checks(stage)
                                                      : Schedule::of_frames(stage, {});
  double earlier_seconds = recorder.stage_summary().seconds;  // spent by earlier jobs
  Index earlier_bytes = recorder.stage_summary().bytes_sent;
  const Transport& transport = simulation.domain().transport();
  Index bytes_at_start = transport.bytes_sent();

  bool run() {
    // The job that began a resumed stage has written the output that is due at its start.
    DiagnosticsRow row =
        simulation.is_resumed() ? recorder.stage_summary().last.values : measure_and_write();
    progress.set_row(row);
    say_notices();
    if (!stage.is_stationary() &&
        (!simulation.is_resumed() || needs_verdict(stage, recorder.stage_summary().checks)))
      check();
    while (!stepper.finished()) {
      if (!advance_unless_stopped(next_output())) return false;
      const double now = stepper.position();
      if (stepper.finished() || rows.is_due(now) || snapshots.is_due(now)) {
        row = measure_and_write();
      } else {
        write_views();  // Views may be frequent, and cost less than a row of diagnostics.
      }
      if (!stage.is_stationary() && checks.is_due(now)) check();
    }
    recorder.series().await_writes();
    update_stage_summary();
    progress.finish();
    recorder.write_results();
    try {
      stepper.conclude(row);
      if (stage.is_stationary()) check();
    } catch (const NumericalError&) {
      recorder.write_state(io::kFailed);  // The user can inspect it, but no job resumes from it.
      throw;
    }
    recorder.write_state(io::kStopped);
    return true;
  }

  // Steps in bursts, so that progress shows and a stop is heeded between distant outputs. All ranks
  // must take the same bursts, because a stepper may fuse the steps within one.
  bool advance_unless_stopped(double target) {
    const auto write_checkpoint = [&] {
      update_stage_summary();
      recorder.write_checkpoint();
    };
    stepper.stop_at(target);  // A checkpoint holds the steps that were planned for the target.
    while (!simulation.has_reached(target)) {
      recorder.series().collect();
      if (stop_policy.poll(simulation.stage_index(), write_checkpoint)) return false;
      const double burst =
          simulation.ranks().allreduce(progress.steps_between_updates(), ReduceOp::kMin);
      stop_policy.note_progress(
          simulation.advance_towards(target, std::min(burst, stop_policy.steps_left())));
      if (stepper.position() < target) simulation.backend().synchronize();
      say_notices();
      progress.update();
    }
    return true;
  }

  // The output that is due comes first, so that a job which resumes from the checkpoint finds it.
  void check() {
    const std::optional<std::string> failure =
        judge_state(simulation, recorder.stage_summary().checks);
    if (!failure) return;
    update_stage_summary();
    recorder.write_checkpoint();
    throw NumericalError(*failure);
  }

  void say_notices() {
    for (const std::string& line : simulation.solver().take_notices()) log.say("  " + line);
    for (const std::string& line : stepper.take_notices()) log.say("  " + line);
  }

  // Measures even if no row is due, so that no snapshot of a diverged state is written.
  DiagnosticsRow measure_and_write() {
    const bool is_last = stepper.finished();
    update_stage_summary();
    DiagnosticsRow row = simulation.diagnostics();
    if (is_last || rows.is_due(stepper.position())) recorder.write_row(row);
    write_views();
    if (is_frame_due(snapshots)) recorder.write_snapshot();
    progress.set_row(row);
    return row;
  }

  void write_views() {
    std::vector<std::size_t> due;
    for (std::size_t i = 0; i < stage.observables.views.size(); ++i) {
      if (is_frame_due(Schedule::of_frames(stage, stage.observables.views[i].every)))
        due.push_back(i);
    }
    recorder.write_views(std::move(due));
  }

  void update_stage_summary() const {
    recorder.stage_summary().steps = stepper.step();
    recorder.stage_summary().seconds = earlier_seconds + progress.seconds();
    const auto sent = static_cast<double>(transport.bytes_sent() - bytes_at_start);
    recorder.stage_summary().bytes_sent =
        earlier_bytes + static_cast<Index>(simulation.ranks().allreduce(sent, ReduceOp::kMax));
  }

  [[nodiscard]] double next_output() const {
    const double now = stepper.position();
    double next =
        std::min({rows.next_after(now), snapshots.next_after(now), checks.next_after(now)});
    for (const OutputView& view : stage.observables.views)
      next = std::min(next, Schedule::of_frames(stage, view.every).next_after(now));
    return next;
  }

  [[nodiscard]] bool is_frame_due(const Schedule& frames) const {
    return simulation.problem().has_frames(simulation.stage_index()) &&
           (stage.is_stationary() ? stepper.finished() : frames.is_due(stepper.position()));
  }
};

}  // namespace

bool run_stage(Simulation& simulation, Recorder& recorder, StopPolicy& stop_policy, Log& log,
               bool quiet, const io::CheckRecord& so_far) {
  log.say(describe_stage(simulation.problem(), simulation.stage_index()));
  simulation.begin_stage();
  if (const auto warning = unfused_sweep_warning(simulation.backend())) log.warn(*warning);
  recorder.begin_stage(simulation.stage_index(), simulation.monitor());
  if (!simulation.is_resumed()) recorder.stage_summary().checks = so_far;
  simulation.stepper().plan_steps();
  simulation.backend().synchronize();  // Compilation must not count towards the stage's time.
  return TimeLoop{simulation, recorder, stop_policy, log, {simulation, log, quiet}}.run();
}

}  // namespace quench::app

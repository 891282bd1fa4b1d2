#include "app/output/recorder.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "app/setup/format.hpp"
#include "io/hdf5/field_file.hpp"
#include "io/run/run_directory.hpp"
#include "kernels/profiler_range.hpp"
#include "solvers/base/errors.hpp"

namespace quench::app {
namespace {

// A job can resume from a state only if all earlier output is on the disk, and a sync rewrites the
// indices. Later stages therefore sync ever more rarely, so that the total time stays linear in the
// number of stages.
bool syncs_before_state(Index stage_number) {
  constexpr Index kStagesPerGap = 64;
  Index gap = 1;
  while (2 * gap * kStagesPerGap <= stage_number) gap *= 2;
  return stage_number % gap == 0;
}

}  // namespace

Recorder::Recorder(Domain& domain, RunFiles& files, Log& log, Index queue_bytes)
    : files_(files),
      domain_(domain),
      log_(log),
      series_(domain, files, log, queue_bytes),
      restart_reader_(domain, problem_.state_count()) {}

void Recorder::begin_stage(std::size_t index, StageMonitor& monitor) {
  monitor_ = &monitor;
  files_.summary.stages.resize(index + 1, {.kind = monitor.stage().kind_name()});
  stage_summary().duration = stage().duration;
  stage_summary().dt = stage().dt();
  prepare_state();
  series_.prepare_snapshots(stage(), monitor.variables());
  if (problem_.has_frames(index)) series_.prepare_views(monitor);
  for (const auto& observer : monitor.observers()) observer->write_at_start(files_);
}

void Recorder::prepare_state() {
  output_before_stage_ = output_so_far();
  if (!deck_.output.states) return;
  state_sampler_.emplace(domain_, problem_.state_datasets(index()), problem_.variables(),
                         problem_.precision, 1);
}

io::FileMetadata Recorder::metadata() const {
  return {monitor_->clock().time, monitor_->stepper().step(), std::ssize(files_.summary.stages),
          deck_.text};
}

io::FileMetadata Recorder::metadata_of_last_row() const {
  const io::Measurement& last = stage_summary().last;
  return {last.time, last.step, last.stage, deck_.text};
}

io::Summary Recorder::output_so_far() const {
  return {.snapshots = files_.summary.snapshots,
          .views = files_.summary.views,
          .vortices = files_.summary.vortices,
          .inputs = files_.summary.inputs};
}

void Recorder::write_row(const DiagnosticsRow& row) {
  io::Measurement& last = stage_summary().last;
  last = {std::ssize(files_.summary.stages), monitor_->stepper().step(), monitor_->clock().time,
          row};
  domain_.ranks().on_root([&] { files_.diagnostics->append(last); });
  for (const auto& [column, value] : row) {
    if (std::isfinite(value)) continue;
    log_.warn({"column " + column,
               fmt::format("the column {} is not finite at t = {:g}", column, last.time)});
  }
}

void Recorder::write_snapshot() {
  const ProfilerRange range("snapshot");
  const Clock clock = monitor_->clock();
  if (!stage().observables.snapshot_fields.empty() &&
      (stage().is_stationary() || !files_.summary.snapshots.has(clock.time)))
    series_.write_snapshot(monitor_->state(), metadata(), clock);
  for (const auto& observer : monitor_->observers()) observer->write_at_snapshot(files_);
}

void Recorder::write_views(std::vector<std::size_t> views) {
  std::erase_if(views, [&](std::size_t i) {
    const std::string& name = stage().observables.views[i].name;
    return files_.summary.views.at(name).has(monitor_->clock().time) && !stage().is_stationary();
  });
  if (!views.empty()) series_.write_views(views, *monitor_, metadata());
}

void Recorder::write_results() {
  for (const auto& observer : monitor_->observers()) observer->write_at_end(files_);
}

void Recorder::write_state(const std::string& status) {
  if (state_sampler_) {
    write_state(monitor_->stepper().state(), metadata(), monitor_->clock(), status);
  } else {  // A state that an earlier job wrote would belong to a shorter stage.
    domain_.ranks().on_root([&] { remove(files_.directory / io::state_file(metadata().stage)); });
  }
}

// The summary in a state leaves out the machine and the wall time, so that equal runs give equal
// files. It leaves out a stationary stage's frames too, which depend on whether a stage follows.
void Recorder::write_state(const State& state, io::FileMetadata metadata, const Clock& clock,
                           const std::string& status) {
  const ProfilerRange range("state file");
  const bool syncs = syncs_before_state(metadata.stage);
  if (syncs) flush();
  io::Summary summary = stage().is_stationary() ? output_before_stage_ : output_so_far();
  summary.status = syncs ? status : io::kUnsynced;
  io::StageSummary& own = summary.stages.emplace_back(stage_summary());
  own.seconds = 0;  // These two depend on the machine and on the run's breaks.
  own.bytes_sent = 0;
  metadata.summary = io::print_summary(summary);
  io::write_field_file(domain_.exchanger(), files_.directory / io::state_file(metadata.stage),
                       {{domain_.grid()}, metadata, state_sampler_->sample(state, clock)});
}

void Recorder::complete_stage(Solver& solver) {
  prepare_state();
  const State state = state_between_stages(problem_, solver);
  const io::FileMetadata metadata = metadata_of_last_row();
  const Clock end = stage().clock_at(stage().end());
  if (state_sampler_) write_state(state, metadata, end, io::kStopped);
  if (!stage().is_stationary() || !problem_.has_frames(index())) return;

  // A stationary stage that now ends the run needs its frames. Derived fields, observers and views
  // need a stepper, whose start may round the fields, so a plain snapshot is written before it.
  const auto write_fields = [&](const Variables& variables, const State& fields) {
    if (stage().observables.snapshot_fields.empty()) return;
    series_.prepare_snapshots(stage(), variables);
    series_.write_snapshot(fields, metadata, end);
  };
  const bool has_derived_fields = !stage().operators_in_outputs.empty();
  if (!has_derived_fields) write_fields(problem_.variables(), state);
  const std::unique_ptr<Stepper> stepper = solver.resume_stage(index(), {});
  StageMonitor monitor(domain_, problem_, index(), *stepper);
  if (has_derived_fields) write_fields(monitor.variables(), monitor.state());
  for (const auto& observer : monitor.observers()) observer->write_at_snapshot(files_);
  series_.prepare_views(monitor);
  std::vector<std::size_t> views(stage().observables.views.size());
  std::iota(views.begin(), views.end(), 0);
  series_.write_views(views, monitor, metadata);
}

void Recorder::write_checkpoint() {
  const RestartState restart_state = monitor_->stepper().restart_state();
  const Clock clock = monitor_->clock();
  if (!restart_reader_.is_finite(restart_state)) {
    monitor_->measure();  // The diagnostics usually throw a message that names the cause.
    throw NumericalError(
        fmt::format("{}: the state is no longer finite at t = {:g}", stage().origin, clock.time));
  }
  write_checkpoint(restart_state, metadata(), {false, clock.stage_time});
}

void Recorder::write_checkpoint_between_stages(Solver& solver) {
  write_checkpoint(solver.restart_state(), metadata_of_last_row(),
                   {true, stage_summary().duration});
}

void Recorder::write_checkpoint(const RestartState& restart_state, const io::FileMetadata& metadata,
                                const io::StagePosition& position) {
  const ProfilerRange range("checkpoint");
  const Stopwatch stopwatch;
  flush();  // A job that resumes from the checkpoint relies on all the output before it.
  std::filesystem::path path;
  const Numbers numbers = restart_state.values();
  restart_reader_.read(restart_state, [&](std::span<const ArraySource> arrays) {
    files_.note_job(domain_.backend(), log_);
    path = io::write_checkpoint(
        domain_.ranks(), files_.directory, metadata, files_.summary, position, numbers,
        deck_.checkpoint.keep, [&](const std::filesystem::path& file, const io::FileMetadata& own) {
          io::write_field_file(domain_.exchanger(), file, {{domain_.grid()}, own, arrays});
        });
  });
  log_.say(fmt::format("{}{}, in {}: {}", io::kCheckpointNotice, metadata.step,
                       format_duration(stopwatch.seconds()), path.string()));
}

void Recorder::flush() {
  series_.flush();
  domain_.ranks().on_root([&] { files_.sync(); });
}

}  // namespace quench::app

#include "app/output/recorder.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "app/setup/format.hpp"
#include "io/hdf5/field_file.hpp"
#include "io/run/run_directory.hpp"
#include "solvers/base/errors.hpp"

namespace quench::app {

namespace {

// A job can go on from a state only if all earlier output is on the disk, which rewrites the
// indices. Past the first stages only every few do that, so that the time stays linear in them.
bool vouches_for_output(Index stage_number) {
  constexpr Index kStagesPerGap = 64;
  Index gap = 1;
  while (2 * gap * kStagesPerGap <= stage_number) gap *= 2;
  return stage_number % gap == 0;
}

}  // namespace

Recorder::Recorder(const io::Deck& deck, Domain& domain, RunFiles& files, Log& log,
                   Index queue_bytes, const io::Summary& earlier)
    : deck_(deck),
      problem_(*deck.problem),
      domain_(domain),
      files_(files),
      log_(log),
      series_(deck, domain, directory_, log, queue_bytes, earlier),
      summary_{.device = domain.backend().is_gpu() ? "gpu" : "cpu",
               .device_name = domain.backend().description(),
               .ranks = domain.ranks().size(),
               .stages = earlier.stages,
               .vortices = earlier.vortices,
               .inputs = earlier.inputs},
      restart_reader_(domain) {}

void Recorder::begin_stage(std::size_t index, Stepper& stepper) {
  index_ = index;
  stepper_ = &stepper;
  summary_.stages.resize(index + 1, {.kind = stage().kind_name()});
  summary_.stages.back().duration = stage().duration;
  summary_.stages.back().dt = stage().dt();
  output_before_stage_ = output_so_far();
  prepare_samplers();
  const Interpolation interpolation = derivatives_->extended(stepper.interpolation());
  user_columns_.emplace(domain_, stage(), derivatives_->variables(), interpolation);
  if (problem_.has_frames(index))
    series_.prepare_views(stage(), derivatives_->variables(), interpolation);
  write_part();
}

// Without it, nobody could tell the part from the rest in the snapshots of an unfinished stage.
void Recorder::write_part() {
  if (!stage().has_solid_mask_file()) return;
  const NamedFormula mask{kSolidMaskDataset, {select(stage().solid_mask, formula::Expr(1), 0), ""}};
  const Index stride = deck_.output.stride;
  const io::FileMetadata at_start{stage().start, 0, static_cast<Index>(index_) + 1, deck_.text};
  io::write_field_file(domain_, directory_ / io::part_file(at_start.stage),
                       {domain_.grid(), stride}, at_start,
                       Sampler(domain_, {&mask, 1}, {}, Precision::kSingle, stride).sample({}, {}));
}

void Recorder::prepare_samplers() {
  if (deck_.output.states) {
    state_sampler_.emplace(domain_, problem_.state_datasets(index_), problem_.variables(),
                           problem_.precision, 1);
  }
  series_.prepare_snapshots(
      stage(),
      derivatives_.emplace(domain_, problem_, index_, stage().operators_in_outputs).variables());
  if (stage().observables.vortices) {
    vortex_finder_.emplace(domain_, stage(), derivatives_->variables(),
                           problem_.state_fields().size());
  }
}

DiagnosticsRow Recorder::measure() {
  State state = observed_state();
  DiagnosticsRow row = user_columns_->measure(state, clock());
  if (vortex_finder_)
    row[vortex_column(problem_.dimensions)] = vortex_finder_->amount(state, clock());
  state.derived.clear();
  row.merge(stepper_->diagnose(std::move(state)));
  return row;
}

io::FileMetadata Recorder::label() const {
  return {clock()[kTime], stepper_->step(), static_cast<Index>(index_) + 1, deck_.text};
}

void Recorder::write_row(const DiagnosticsRow& row) {
  io::Measurement& last = summary_.stages.back().last;
  last = {static_cast<Index>(index_) + 1, stepper_->step(), clock()[kTime], row};
  domain_.ranks().on_root([&] { files_.diagnostics->append(last); });
  for (const auto& [column, value] : row) {
    if (std::isfinite(value)) continue;
    log_.warn({"column " + column,
               fmt::format("the column {} is not finite at t = {:g}", column, last.time)});
  }
}

void Recorder::write_snapshot() {
  const auto lacks = [&](const io::SeriesLength& series) {
    return !series.has(clock()[kTime]) || stage().is_stationary();
  };
  const bool needs_fields =
      !stage().observables.snapshot_fields.empty() && lacks(series_.snapshots());
  const bool needs_vortices = vortex_finder_ && lacks(summary_.vortices);
  if (!needs_fields && !needs_vortices) return;
  const State state = observed_state();
  if (needs_fields) series_.write_snapshot(state, label(), clock());
  if (needs_vortices) write_vortices(state, clock());
}

void Recorder::write_vortices(const State& state, const Clock& clock) {
  const std::vector<Vortex> vortices = vortex_finder_->list(state, clock);
  domain_.ranks().on_root([&] {
    if (summary_.vortices.has(clock[kTime])) files_.vortices->drop_from(clock[kTime]);
    files_.vortices->append(clock[kTime], vortices);
  });
  summary_.vortices = summary_.vortices.with(clock[kTime]);
}

void Recorder::write_views(std::vector<std::size_t> which) {
  std::erase_if(which, [&](std::size_t i) {
    const std::string& name = stage().observables.views[i].name;
    return series_.views().at(name).has(clock()[kTime]) && !stage().is_stationary();
  });
  if (which.empty()) return;
  series_.write_views(
      which, [&] { return observed_state(); }, label(), clock(), [&] { measure(); });
}

void Recorder::write_state(const std::string& status) {
  if (state_sampler_) {
    write_state(stepper_->state(), label(), clock(), status);
  } else {  // an earlier job's would be of a shorter stage
    domain_.ranks().on_root(
        [&] { remove(directory_ / io::state_file(std::ssize(summary_.stages))); });
  }
}

io::Summary Recorder::output_so_far() const {
  return {.snapshots = series_.snapshots(),
          .views = series_.views(),
          .vortices = summary_.vortices,
          .inputs = summary_.inputs};
}

// The summary in a state leaves out the machine and the wall time, so that equal runs give equal
// files. It leaves out a solve's frames too, since those depend on whether a stage follows.
void Recorder::write_state(const State& state, io::FileMetadata label, const Clock& clock,
                           const std::string& status) {
  const bool vouches = vouches_for_output(label.stage);
  if (vouches) flush();
  io::Summary summary = stage().is_stationary() ? output_before_stage_ : output_so_far();
  summary.status = vouches ? status : io::kUnsynced;
  summary.stages.emplace_back(stage_summary()).seconds = 0;
  label.summary = io::print_summary(summary);
  io::write_field_file(domain_, directory_ / io::state_file(label.stage), {domain_.grid()}, label,
                       state_sampler_->sample(state, clock));
}

io::FileMetadata Recorder::last_label() const {
  const io::Measurement& last = stage_summary().last;
  return {last.time, last.step, last.stage, deck_.text};
}

State Recorder::state_of(Solver& solver) const {
  const RestartState memory = solver.restart_state();
  State state;
  for (const NamedFormula& field : problem_.state_fields())
    state.fields.push_back(memory.fields.at(field.name));
  return state;
}

io::RestartPoint Recorder::hand_over(Solver& solver) {
  index_ = summary_.stages.size() - 1;
  std::filesystem::path file = directory_ / io::state_file(std::ssize(summary_.stages));
  if (!deck_.output.states) {
    file = directory_ / io::kHandoverFile;
    Sampler sampler(domain_, problem_.state_datasets(index_), problem_.variables(),
                    problem_.precision, 1);
    io::write_field_file(domain_, file, {domain_.grid()}, last_label(),
                         sampler.sample(state_of(solver), stage().clock_at(stage().end())));
  }
  flush();
  return {file, deck_.text, summary_as(io::kStopped), {true, stage().duration}};
}

void Recorder::complete_stage(Solver& solver) {
  index_ = summary_.stages.size() - 1;
  output_before_stage_ = output_so_far();
  prepare_samplers();
  const State state = state_of(solver);
  const Clock end = stage().clock_at(stage().end());
  if (state_sampler_) write_state(state, last_label(), end, io::kStopped);
  if (!stage().is_stationary() || !problem_.has_frames(index_)) return;
  const Observables& observables = stage().observables;
  const bool has_snapshot = !observables.snapshot_fields.empty();
  const bool needs_room = !stage().operators_in_outputs.empty();
  if (has_snapshot && !needs_room) series_.write_snapshot(state, last_label(), end);
  if (observables.views.empty() && !vortex_finder_ && !needs_room) return;

  // Only a stepper can interpolate, and has fields to spare. The run ends here, so it may take
  // over.
  const std::unique_ptr<Stepper> stepper = solver.resume_stage(index_, {});
  const auto observed = [&] { return derivatives_->of(stepper->state(), end); };
  if (has_snapshot && needs_room) series_.write_snapshot(observed(), last_label(), end);
  if (vortex_finder_) write_vortices(observed(), end);
  series_.prepare_views(stage(), derivatives_->variables(),
                        derivatives_->extended(stepper->interpolation()));
  std::vector<std::size_t> all(observables.views.size());
  std::iota(all.begin(), all.end(), 0);
  series_.write_views(all, observed, last_label(), end, [] {});
}

void Recorder::write_checkpoint() {
  const RestartState memory = stepper_->restart_state();
  if (!restart_reader_.is_finite(memory)) {
    measure();  // which usually knows the cause
    throw NumericalError(fmt::format("{}: the state is no longer finite at t = {:g}",
                                     stage().origin, clock()[kTime]));
  }
  write_checkpoint(memory, label(), {false, clock()[kStageTime]});
}

void Recorder::write_checkpoint_between_stages(Solver& solver) {
  write_checkpoint(solver.restart_state(), last_label(), {true, stage_summary().duration});
}

void Recorder::write_checkpoint(const RestartState& memory, const io::FileMetadata& label,
                                const io::StagePosition& standing) {
  const Stopwatch watch;
  flush();  // a checkpoint vouches for all the output before it
  std::filesystem::path path;
  const Numbers numbers = memory.values();
  restart_reader_.read(memory, [&](std::span<const ArraySource> arrays) {
    path = io::write_checkpoint(domain_, directory_, label, summary_as(io::kStopped), standing,
                                numbers, arrays, deck_.checkpoint.keep);
  });
  log_.say(fmt::format("{}{}, in {}: {}", io::kCheckpointNotice, label.step,
                       format_duration(watch.seconds()), path.string()));
}

void Recorder::note_stage(double seconds) {
  summary_.stages.back().steps = stepper_->step();
  summary_.stages.back().seconds = seconds;
}

void Recorder::flush() {
  series_.flush();
  domain_.ranks().on_root([&] {
    files_.diagnostics->sync();
    files_.vortices->sync();
    io::sync_path(directory_);
  });
}

const io::Summary& Recorder::summary_as(const std::string& status) {
  summary_.status = status;
  summary_.peak_bytes = domain_.backend().peak_bytes();
  summary_.snapshots = series_.snapshots();
  summary_.views = series_.views();
  return summary_;
}

void Recorder::note_end(const std::string& stopped_by) {
  flush();
  summary_.stopped_by = stopped_by;
  domain_.ranks().on_root([&] {
    const char* const status = stopped_by.empty() ? io::kFinished : io::kStopped;
    io::write_whole(directory_ / io::kSummaryFile, io::print_summary(summary_as(status)));
    // It has been obeyed, and must not stop the next job too.
    if (stopped_by == io::kStopFile) std::filesystem::remove(directory_ / io::kStopFile);
  });
}

void Recorder::note_failure(const std::string& error, Failure failure) noexcept {
  try {
    summary_.error = error;
    if (failure == Failure::kNumerical) summary_.failed_stage = attempted_stage_;
    if (!domain_.ranks().is_root()) return;
    io::write_whole(directory_ / io::kSummaryFile, io::print_summary(summary_as(io::kFailed)));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the first failure is the news
  }
}

}  // namespace quench::app

#include "app/driver/job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "app/driver/time_loop.hpp"
#include "app/driver/verdict.hpp"
#include "io/run/run_directory.hpp"

namespace quench::app {
namespace {

// Whether the second grid may be coarser along any axis, or leaves out a part of the first one's
// box.
bool may_lose_detail(const Grid& before, const Grid& after) {
  return std::ranges::any_of(axes_in(kAllAxes), [&](int axis) {
    return after.grading[axis] != before.grading[axis] ||
           after.spacing(axis) > before.spacing(axis) || after.lower[axis] > before.lower[axis] ||
           after.upper[axis] < before.upper[axis];
  });
}

}  // namespace

Job::Job(Simulation& simulation, const io::Deck& deck, const Options& options, Index queue_bytes,
         Log& log, const io::Summary& earlier, SamplingValues sampling)
    : simulation_(simulation),
      options_(options),
      queue_bytes_(queue_bytes),
      log_(log),
      stop_policy_(options, deck, simulation.domain().ranks()),
      files_(deck, simulation.domain(), options.output, log, earlier),
      recorder_(std::in_place, simulation.domain(), files_, log, queue_bytes),
      sampling_(std::move(sampling)) {}

void Job::run_stages() {
  const auto write_checkpoint = [&] {
    recorder_->write_checkpoint_between_stages(simulation_.solver());
  };
  while (!simulation_.finished()) {
    if (simulation_.needs_new_domain()) change_domain();
    const std::size_t index = simulation_.stage_index();
    attempted_stage_ = static_cast<Index>(index) + 1;
    if (const auto value = index < sampling_.size() ? sampling_[index] : std::nullopt) {
      const double threshold = simulation_.stage().checks[Check::kSampling].value_or(0);
      next_checks_.by_name[name_of(Check::kSampling)] = {*value, threshold};
    }
    if (index > 0 && index <= files_.summary.stages.size()) {
      for (const auto& number : files_.summary.stages[index - 1].checks.memory) {
        if (number.first.starts_with(kLastingMemory)) next_checks_.memory.insert(number);
      }
    }
    if (!run_stage(simulation_, *recorder_, stop_policy_, log_, options_.quiet,
                   std::exchange(next_checks_, {})))
      return;
    simulation_.end_stage();
    stop_policy_.note_progress(0);
    if (!simulation_.finished() && stop_policy_.poll(index, write_checkpoint)) return;
  }
}

void Job::change_domain() {
  const Stage& stage = simulation_.stage();
  const Grid& before = simulation_.domain().grid();
  // The checks may refuse the new grid, and the run must then be able to go on from here.
  if (!files_.deck.output.states && may_lose_detail(before, stage.grid))
    recorder_->write_checkpoint_between_stages(simulation_.solver());
  recorder_->flush();
  recorder_.reset();
  attempted_stage_ = 0;
  if (stage.grid != before)
    log_.say(fmt::format("Resampling onto {} points", stage.grid.describe_shape()));
  const std::vector<Finding> findings =
      simulation_.change_domain(files_.directory, files_.deck.output.states,
                                files_.summary.stages.back().last.values, next_checks_.memory);
  if (const auto failure = judge(findings, stage.checks, stage.grid_origin, next_checks_))
    throw NumericalError(*failure);
  recorder_.emplace(simulation_.domain(), files_, log_, queue_bytes_);
}

bool Job::run() {
  const std::string& stopped_by = stop_policy_.stopped_by();
  try {
    run_stages();
    recorder_->flush();
    files_.summary.stopped_by = stopped_by;
    simulation_.ranks().on_root([&] {
      write_summary(stopped_by.empty() ? io::kFinished : io::kStopped);
      // The STOP file has been obeyed, and must not stop the next job too.
      if (stopped_by == io::kStopFile) remove(files_.directory / io::kStopFile);
    });
  } catch (const SharedError& error) {
    // All ranks are here, so the frames that are on their way can still be saved.
    try {
      if (recorder_) recorder_->series().flush();
    } catch (const SharedError&) {  // NOLINT(bugprone-empty-catch): the first failure is reported
    }
    record_failure(error.what(), error.failure());
    throw;
  } catch (const std::exception& error) {
    record_failure(error.what(), Failure::kSystem);
    throw;
  }
  const std::optional<std::filesystem::path> index = recorder_->series().main_index();
  log_.say(stopped_by.empty()
               ? fmt::format("Finished. The results are in {}{}", files_.directory.string(),
                             index ? fmt::format("; open {} in ParaView.", index->string()) : "")
               : fmt::format("Stopped by {}. Run again with --resume to go on.", stopped_by));
  return stopped_by.empty();
}

void Job::write_summary(const char* status) {
  files_.summary.status = status;
  files_.note_job(simulation_.backend(), log_);
  io::write_atomically(files_.directory / io::kSummaryFile, io::print_summary(files_.summary));
}

// Not collective, because the other ranks may not know of the failure.
void Job::record_failure(const std::string& error, Failure failure) noexcept {
  try {
    files_.summary.error = error;
    if (failure == Failure::kNumerical) files_.summary.failed_stage = attempted_stage_;
    if (simulation_.ranks().is_root()) write_summary(io::kFailed);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the first failure is reported
  }
}

}  // namespace quench::app

#include "app/driver/recorded_job.hpp"

#include <fmt/format.h>

#include "io/run/run_directory.hpp"

namespace quench::app {

RecordedJob::RecordedJob(const JobInputs& inputs, Backend& backend, Communicator ranks,
                         std::span<const std::vector<Constants>> constants)
    : backend_(backend),
      ranks_(std::move(ranks)),
      options_(inputs.options),
      queue_bytes_(inputs.queue_bytes),
      log_(inputs.log),
      stop_policy_(options_, inputs.deck, ranks_),
      files_(inputs.deck, backend, ranks_, options_.output, log_, inputs.earlier, constants) {}

bool RecordedJob::run() {
  const std::string& stopped_by = stop_policy_.stopped_by();
  try {
    run_stages();
    flush();
    files_.summary.stopped_by = stopped_by;
    ranks_.on_root([&] {
      write_summary(stopped_by.empty() ? io::kFinished : io::kStopped);
      // The STOP file has been obeyed, and must not stop the next job too.
      if (stopped_by == io::kStopFile) remove(files_.directory / io::kStopFile);
    });
  } catch (const SharedError& error) {
    // All ranks are here, so the frames that are on their way can still be saved.
    try {
      if (series() != nullptr) series()->flush();
    } catch (const SharedError&) {  // NOLINT(bugprone-empty-catch): the first failure is reported
    }
    record_failure(error.what(), error.failure());
    throw;
  } catch (const std::exception& error) {
    record_failure(error.what(), Failure::kSystem);
    throw;
  }
  const std::optional<std::filesystem::path> index =
      series() != nullptr ? series()->main_index() : std::nullopt;
  log_.say(stopped_by.empty()
               ? fmt::format("Finished. The results are in {}{}", files_.directory.string(),
                             index ? fmt::format("; open {} in ParaView.", index->string()) : "")
               : fmt::format("Stopped by {}. Run again with --resume to go on.", stopped_by));
  return stopped_by.empty();
}

void RecordedJob::write_summary(const char* status) {
  files_.summary.status = status;
  files_.note_job(backend_, log_);
  io::write_atomically(files_.directory / io::kSummaryFile, io::print_summary(files_.summary));
}

// Not collective, because the other ranks may not know of the failure.
void RecordedJob::record_failure(const std::string& error, Failure failure) noexcept {
  try {
    files_.summary.error = error;
    if (failure == Failure::kNumerical) files_.summary.failed_stage = attempted_stage_;
    if (ranks_.is_root()) write_summary(io::kFailed);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the first failure is reported
  }
}

}  // namespace quench::app

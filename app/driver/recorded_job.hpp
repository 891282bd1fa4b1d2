// What every job of a run does, with or without an ensemble: it keeps the run's text files, heeds
// the StopPolicy, and leaves a summary however it ends.
#pragma once

#include "app/driver/stop_policy.hpp"
#include "app/output/series_recorder.hpp"
#include "solvers/base/errors.hpp"

namespace quench::app {

// All but `earlier` must outlive the job.
struct JobInputs {
  const io::Deck& deck;
  const Options& options;  // whose output directory must have been claimed
  Index queue_bytes;       // the host memory for frames that wait to be written
  Log& log;
  io::Summary earlier{};  // output that is later than this summary is deleted
};

class RecordedJob {
 public:
  RecordedJob(const RecordedJob&) = delete;
  RecordedJob& operator=(const RecordedJob&) = delete;
  virtual ~RecordedJob() = default;

  // Collective. Runs the stages and writes summary.json, also after a failure. Returns whether the
  // run has finished.
  bool run();
  // Collective. Runs the stages, and may leave frames waiting to be written.
  virtual void run_stages() = 0;

 protected:
  // An ensemble gives each combination's `constants`, stage by stage, for setup.json.
  RecordedJob(const JobInputs& inputs, Backend& backend, Communicator ranks,
              std::span<const std::vector<Constants>> constants = {});

  Backend& backend_;
  Communicator ranks_;
  const Options& options_;
  Index queue_bytes_;
  Log& log_;
  StopPolicy stop_policy_;
  RunFiles files_;
  Index attempted_stage_ = 0;  // the stage to blame for a numerical failure, from 1

 private:
  // Collective. Waits until all output so far is on the disk.
  virtual void flush() = 0;
  // Null on a rank that writes no frames at present.
  virtual SeriesRecorder* series() = 0;

  void write_summary(const char* status);
  void record_failure(const std::string& error, Failure failure) noexcept;
};

}  // namespace quench::app

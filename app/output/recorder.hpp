// Writes a run's rows, frames, states and checkpoints into its directory. A recorder serves one
// Domain. All methods but the accessors are collective.
#pragma once

#include <optional>

#include "app/output/series_recorder.hpp"
#include "io/run/checkpoints.hpp"

namespace quench::app {

class Recorder {
 public:
  // Deletes the frames that the summary in `files` does not count. Frames that wait to be written
  // take at most `queue_bytes` of host memory.
  Recorder(Domain& domain, RunFiles& files, Log& log, Index queue_bytes);

  [[nodiscard]] io::StageSummary& stage_summary() const { return files_.summary.stages.back(); }
  [[nodiscard]] SeriesRecorder& series() { return series_; }

  // Prepares the kernels of a stage's outputs. The next six methods record this monitor's stage.
  void begin_stage(std::size_t index, StageMonitor& monitor);
  void write_row(const DiagnosticsRow& row);
  // Snapshots and views are written in the background. A time that already has a frame keeps it,
  // unless a stationary stage replaces it.
  void write_snapshot();
  void write_views(std::vector<std::size_t> views);
  // Writes what the observers have to say of the finished stage.
  void write_results();
  // `status`, io::kFailed or io::kStopped, goes into the summary that the state file holds.
  void write_state(const std::string& status);
  // Throws a NumericalError if the state is not finite.
  void write_checkpoint();

  void write_checkpoint_between_stages(Solver& solver);
  // Writes the state and the frames that this deck asks of a stage that an earlier job ended.
  void complete_stage(Solver& solver);

  // Waits until all output so far is on the disk.
  void flush();

 private:
  [[nodiscard]] std::size_t index() const { return files_.summary.stages.size() - 1; }
  [[nodiscard]] const Stage& stage() const { return problem_.stages[index()]; }
  [[nodiscard]] io::FileMetadata metadata() const;
  [[nodiscard]] io::FileMetadata metadata_of_last_row() const;
  // A summary of only the lengths of the series and the checksums of the inputs.
  [[nodiscard]] io::Summary output_so_far() const;
  void prepare_state();
  void write_state(const State& state, io::FileMetadata metadata, const Clock& clock,
                   const std::string& status);
  void write_checkpoint(const RestartState& restart_state, const io::FileMetadata& metadata,
                        const io::StagePosition& position);

  RunFiles& files_;
  const io::Deck& deck_ = files_.deck;
  const Problem& problem_ = *deck_.problem;
  Domain& domain_;
  Log& log_;
  SeriesRecorder series_;
  RestartStateReader restart_reader_;

  StageMonitor* monitor_ = nullptr;
  io::Summary output_before_stage_;
  std::optional<Sampler> state_sampler_;
};

}  // namespace quench::app

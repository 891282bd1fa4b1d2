// Writes the frames that the members have added up, as snapshots, views and solid masks.
#pragma once

#include "app/ensemble/ensemble_stage.hpp"
#include "app/output/series_recorder.hpp"

namespace quench::app {

// Only the root has one.
class MeanFrames {
 public:
  // Deletes the frames that the summary in `files` does not count.
  MeanFrames(const EnsembleStage& stage, RunFiles& files, Log& log, Index queue_bytes);

  void write(const std::map<FrameKey, FrameSum>& sums);
  SeriesRecorder& series() { return series_; }

 private:
  void write_frame(const std::map<FrameKey, FrameSum>& sums, double time, Index series);

  const io::Deck& deck_;
  std::size_t stage_;
  RunFiles& files_;
  Domain domain_;  // holds no fields
  SeriesRecorder series_;
};

}  // namespace quench::app

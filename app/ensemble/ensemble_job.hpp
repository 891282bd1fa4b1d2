// One job of an ensemble. Each rank steps its own members, and the ranks meet only to agree on a
// stop and to write. All members pass from stage to stage through a file, so any rank can take any.
#pragma once

#include "app/driver/progress.hpp"
#include "app/driver/recorded_job.hpp"
#include "app/ensemble/ensemble_checks.hpp"
#include "app/ensemble/loading.hpp"
#include "app/ensemble/mean_frames.hpp"
#include "app/ensemble/turns.hpp"

namespace quench::app {

// Collective. Throws an InputError unless the deck can take up the members in that checkpoint or
// state.
void require_resumable_members(const io::Deck& deck, const io::RestartPoint& point,
                               const Communicator& ranks);

class EnsembleJob final : public RecordedJob {
 public:
  // The inputs' earlier summary must be that of `point`.
  EnsembleJob(const JobInputs& inputs, Backend& backend, const Communicator& ranks,
              const std::optional<io::RestartPoint>& point, const CheckedEnsemble& checked);

  // Throws a NumericalError at the end if any member has failed.
  void run_stages() override;

 private:
  void flush() override;
  SeriesRecorder* series() override { return frames_ ? &frames_->series() : nullptr; }

  void begin_stage();
  // Returns false if the job must stop first.
  bool run_stage();
  void begin_leg();
  // Works for a moment, and ends the leg once all ranks are through it.
  void work(ProgressLine& progress);
  void end_leg();
  void end_stage();

  // Brings the summary and the log up to date with what the parked members have done.
  void take_stock();
  void collect_failures();
  [[noreturn]] void report_failures() const;
  void write_checkpoint();
  [[nodiscard]] io::FileMetadata metadata() const;
  [[nodiscard]] std::filesystem::path scratch() const;

  SamplingValues sampling_;
  std::size_t index_ = 0;
  std::optional<MemberSource> source_;
  std::optional<EnsembleStage> stage_;
  std::optional<MeanFrames> frames_;  // on the root
  std::optional<Turns> turns_;        // while a leg is under way

  // Within the stage: the position that all members have reached, the end of the leg that some may
  // have begun, and the longest time that any has run.
  double written_ = 0;
  std::optional<double> leg_end_;
  double elapsed_ = 0;
  bool has_ended_ = false;
  double earlier_seconds_ = 0;
  Stopwatch stopwatch_;
  std::set<std::string> said_;  // the stage's notices
};

}  // namespace quench::app

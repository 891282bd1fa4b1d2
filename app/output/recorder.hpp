// Writes a run's results and checkpoints into its directory. Everything is collective but the
// accessors and note_failure.
#pragma once

#include <filesystem>
#include <optional>

#include "app/output/run_files.hpp"
#include "app/output/series_recorder.hpp"
#include "io/deck/deck.hpp"
#include "io/run/checkpoints.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/observe/user_diagnostics.hpp"
#include "solvers/problem/derived_fields.hpp"

namespace quench::app {

class Recorder {
 public:
  // The frames beyond `earlier` are dropped. Those that wait to be written take at most
  // `queue_bytes`.
  Recorder(const io::Deck& deck, Domain& domain, RunFiles& files, Log& log, Index queue_bytes,
           const io::Summary& earlier = {});

  [[nodiscard]] const io::StageSummary& stage_summary() const { return summary_.stages.back(); }
  [[nodiscard]] SeriesRecorder& series() { return series_; }

  // Says which stage a numerical failure would belong to, from before it has a stepper.
  void note_attempt(std::size_t index) { attempted_stage_ = static_cast<Index>(index) + 1; }
  // Prepares the kernels of the stage's outputs. The calls below are about this stepper.
  void begin_stage(std::size_t index, Stepper& stepper);

  // Throws a NumericalError if the state is not finite.
  DiagnosticsRow measure();
  void write_row(const DiagnosticsRow& row);

  // A time that has a frame keeps it, unless this is a solve's. They are written in the background.
  void write_snapshot();  // and its vortices
  void write_views(std::vector<std::size_t> which);

  // `status` is that of the summary in the state: io::kFailed, or else io::kStopped.
  void write_state(const std::string& status);
  // Throws a NumericalError if the state is not finite.
  void write_checkpoint();
  // Updates what summary.json will say of this stage.
  void note_stage(double seconds);

  // These need no stepper.
  void write_checkpoint_between_stages(Solver& solver);
  // Gives a stage that an earlier job ended the state, and the frames, that this deck asks for.
  void complete_stage(Solver& solver);
  // Leaves all that the next stage's recorder and solver need, on another domain.
  io::RestartPoint hand_over(Solver& solver);
  // An empty cause means that the run has finished.
  void note_end(const std::string& stopped_by);
  void note_failure(const std::string& error, Failure failure) noexcept;

 private:
  [[nodiscard]] const Stage& stage() const { return problem_.stages[index_]; }
  [[nodiscard]] Clock clock() const { return stage().clock_at(stepper_->position()); }
  State observed_state() { return derivatives_->of(stepper_->state(), clock()); }
  [[nodiscard]] io::FileMetadata label() const;
  void write_checkpoint(const RestartState& memory, const io::FileMetadata& label,
                        const io::StagePosition& standing);
  void prepare_samplers();
  void write_part();
  void write_vortices(const State& state, const Clock& clock);
  [[nodiscard]] State state_of(Solver& solver) const;
  void write_state(const State& state, io::FileMetadata label, const Clock& clock,
                   const std::string& status);
  // The lengths of the series, and the checksums of the inputs.
  [[nodiscard]] io::Summary output_so_far() const;
  [[nodiscard]] io::FileMetadata last_label() const;
  void flush();
  const io::Summary& summary_as(const std::string& status);

  const io::Deck& deck_;
  const Problem& problem_;
  Domain& domain_;
  RunFiles& files_;
  const std::filesystem::path& directory_ = files_.directory;
  Log& log_;
  SeriesRecorder series_;
  io::Summary summary_;
  RestartStateReader restart_reader_;

  io::Summary output_before_stage_;
  Index attempted_stage_ = 0;  // from 1
  std::size_t index_ = 0;
  Stepper* stepper_ = nullptr;
  std::optional<DerivedFields> derivatives_;
  std::optional<UserDiagnostics> user_columns_;
  std::optional<VortexFinder> vortex_finder_;
  std::optional<Sampler> state_sampler_;
};

}  // namespace quench::app

// Writes a run's results into its directory. Everything is collective but note_failure.
#pragma once

#include <filesystem>
#include <optional>

#include "io/deck/deck.hpp"
#include "io/records.hpp"
#include "io/snapshot_series.hpp"
#include "solvers/user_columns.hpp"

namespace quench::app {

class Recorder {
 public:
  // The directory must have been claimed.
  Recorder(const io::Deck& deck, Domain& domain, std::filesystem::path directory);

  // Prepares the kernels of the stage's outputs. The calls below are about this stepper.
  void begin_stage(std::size_t index, Stepper& stepper);

  // Throws a NumericalError if the state is not finite.
  Row measure();
  void write_row(const Row& row);

  // A time that has a snapshot keeps it, unless this is a solve's.
  void write_snapshot();
  void write_state();

  // Updates what summary.json will say of this stage.
  void note_stage(double seconds);
  void note_success();
  void note_failure(const std::string& error) noexcept;

 private:
  [[nodiscard]] const Stage& stage() const { return problem_.stages[index_]; }
  [[nodiscard]] Clock clock() const { return stage().clock_at(stepper_->position()); }
  [[nodiscard]] io::FileLabel label() const;
  void write_summary(const std::string& status);

  const io::Deck& deck_;
  const Problem& problem_;
  Domain& domain_;
  std::filesystem::path directory_;
  std::optional<io::DiagnosticsTable> table_;  // on the root
  io::SnapshotSeries snapshots_;
  io::Summary summary_;
  std::optional<Sampler> state_sampler_;

  std::size_t index_ = 0;
  Stepper* stepper_ = nullptr;
  std::optional<UserColumns> user_columns_;
  std::optional<Sampler> snapshot_sampler_;
};

}  // namespace quench::app

// Writes checkpoints, and opens the checkpoint or state from which a run resumes.
#pragma once

#include "io/file/summary.hpp"
#include "io/hdf5/field_layout.hpp"
#include "solvers/problem/handover.hpp"

namespace quench::io {

// The position of a restart point within the last stage of its summary.
struct StagePosition {
  // Whether the stage has ended, so that the restart state is the solver's, not a stepper's.
  bool between_stages;
  double elapsed;  // the time since the stage began
};

using FileWriter = std::function<void(const std::filesystem::path&, const FileMetadata&)>;

// Collective. Has `write` write a checkpoint, and returns its path. Only once it is on the disk are
// all but the newest `keep` checkpoints deleted.
std::filesystem::path write_checkpoint(const Communicator& ranks,
                                       const std::filesystem::path& directory,
                                       FileMetadata metadata, const Summary& summary,
                                       const StagePosition& position, Numbers numbers, Index keep,
                                       const FileWriter& write);

// A point from which a run can resume.
struct RestartPoint {
  std::filesystem::path file;  // a checkpoint or a state
  std::string deck;
  Summary summary;
  StagePosition position;
  Numbers numbers{};
  bool is_checkpoint = false;
  Index format = kFileFormat;

  [[nodiscard]] Index finished_stages() const {
    return std::ssize(summary.stages) - (position.between_stages ? 0 : 1);
  }
  // The saved arrays and numbers. The arrays are resampled if the grid of `stage` is not the
  // file's.
  [[nodiscard]] SavedState saved(const Problem& problem, std::size_t stage) const;
  // The arrays of a file that holds a Handover, on the grid of `stage`.
  [[nodiscard]] Handover::Remap remap(const Problem& problem, std::size_t stage) const;
  // How much of the saved fields the grid of `stage` aliases, if that check applies. Heat takes
  // means over its cells, and a condensate's solver judges a new grid itself.
  [[nodiscard]] std::optional<Finding> aliasing(const Problem& problem, std::size_t stage) const;
};

// Not collective. The file must have passed find_damage.
RestartPoint read_checkpoint(const std::filesystem::path& path);

}  // namespace quench::io

// Writes checkpoints, and reads the arrays that a run goes on from. Everything is collective.
#pragma once

#include "io/file/summary.hpp"
#include "io/hdf5/field_layout.hpp"

namespace quench::io {

// Where in the summary's last stage a checkpoint stands.
struct StagePosition {
  bool between_stages;  // that stage is over, and the memory is the solver's and not a stepper's
  double elapsed;
};

// The new checkpoint is on the disk before the oldest ones, beyond `keep`, are deleted. Gives its
// path.
std::filesystem::path write_checkpoint(Domain& domain, const std::filesystem::path& directory,
                                       FileMetadata metadata, const Summary& summary,
                                       const StagePosition& position, Numbers numbers,
                                       std::span<const ArraySource> arrays, Index keep);

// What an earlier run left.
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
  // On the grid of that stage, which need not be the file's.
  [[nodiscard]] SavedState saved(const Problem& problem, std::size_t stage) const;
};

// Not collective. The file must be intact.
RestartPoint read_checkpoint(const std::filesystem::path& path);

}  // namespace quench::io

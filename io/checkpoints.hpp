// Writes checkpoints, and finds the place from which a run goes on. Everything is collective.
#pragma once

#include "io/hdf5/field_layout.hpp"
#include "io/summary.hpp"

namespace quench::io {

// Where in the summary's last stage a checkpoint stands.
struct Standing {
  bool between_stages;  // that stage is over, and the memory is the solver's and not a stepper's
  double elapsed;
};

// The new checkpoint is on the disk before the oldest ones, beyond `keep`, are deleted. Gives its
// path.
std::filesystem::path write_checkpoint(Domain& domain, const std::filesystem::path& directory,
                                       FileLabel label, const Summary& summary,
                                       const Standing& standing, Numbers numbers,
                                       std::span<const ArraySource> arrays, Index keep);

// What an earlier run left.
struct RestartPoint {
  std::filesystem::path file;  // a checkpoint or a state
  std::string deck;
  Summary summary;
  Standing standing;
  Numbers numbers{};
  bool is_checkpoint = false;

  // On the grid of that stage, which need not be the file's.
  [[nodiscard]] Saved saved(const Problem& problem, std::size_t stage) const;
};

struct FinishSearch {
  std::optional<RestartPoint> point;  // the end of the directory's run, if that has finished
  std::string fault;                  // of its last state, or of a summary that cannot be read
};
FinishSearch find_finish(const Communicator& ranks, const std::filesystem::path& directory);

struct CheckpointSearch {
  std::optional<RestartPoint> newest_good;
  std::map<std::filesystem::path, std::string> damaged;  // the newer ones, with what is wrong
};
CheckpointSearch find_checkpoint(const Communicator& ranks, const std::filesystem::path& directory);

}  // namespace quench::io

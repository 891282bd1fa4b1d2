// What --resume makes of an earlier run. It is collective, and changes no file.
#pragma once

#include "app/preflight.hpp"
#include "io/checkpoints.hpp"

namespace quench::app {

struct Resumption {
  bool is_finished = false;                 // and the deck goes no further
  std::optional<io::RestartPoint> point{};  // nothing if the run starts afresh
  std::vector<std::filesystem::path> damaged{};
};

// Throws if the deck has changed the past, or if the run has left nothing good to go on from.
Resumption find_resumption(const io::Deck& deck, const std::filesystem::path& directory,
                           const Communicator& ranks, Log& log);

Started restore(const Problem& problem, const io::RestartPoint& point, Domain& domain, Log& log);

// The same for the stage after the point, on a grid of its own.
Started take_over(const Problem& problem, const io::RestartPoint& point, Domain& domain, Log& log);

}  // namespace quench::app

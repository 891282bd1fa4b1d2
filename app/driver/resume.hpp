// Decides where --resume goes on from, by examining an earlier run. It changes no file.
#pragma once

#include "app/setup/log.hpp"
#include "io/deck/deck.hpp"
#include "io/run/checkpoints.hpp"

namespace quench::app {

struct ResumePlan {
  bool is_finished = false;                         // the deck asks for nothing more
  std::optional<io::RestartPoint> point{};          // empty if the run starts afresh
  std::vector<std::filesystem::path> damaged{};     // checkpoints that cannot be read
  std::vector<std::filesystem::path> superseded{};  // checkpoints and states of a failed attempt
};

// Collective. Throws if going on would delete results that this deck cannot make again, or if the
// run had a checkpoint or a state and has left no good one.
ResumePlan plan_resume(const io::Deck& deck, const io::InputChecksums& inputs,
                       const std::filesystem::path& directory, const Communicator& ranks, Log& log);

// Returns whether the deck gives the summary's last stage a longer duration.
bool is_extended(const Problem& problem, const io::Summary& summary);

// The step and the time within its stage at which a restart point was written.
StartPoint start_point_of(const io::RestartPoint& point);

}  // namespace quench::app

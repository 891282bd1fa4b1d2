// What --resume makes of an earlier run. It is collective, and changes no file.
#pragma once

#include "app/setup/log.hpp"
#include "io/deck/deck.hpp"
#include "io/run/checkpoints.hpp"

namespace quench::app {

struct ResumePlan {
  bool is_finished = false;                         // and the deck goes no further
  std::optional<io::RestartPoint> point{};          // nothing if the run starts afresh
  std::vector<std::filesystem::path> damaged{};     // checkpoints
  std::vector<std::filesystem::path> superseded{};  // checkpoints and states of a failed attempt
};

// Throws if going on would delete results that this deck cannot make again, or if the run had a
// checkpoint or a state and has left no good one.
ResumePlan plan_resume(const io::Deck& deck, const io::InputChecksums& inputs,
                       const std::filesystem::path& directory, const Communicator& ranks, Log& log);

// Whether the deck gives the summary's last stage a longer duration.
bool is_extended(const Problem& problem, const io::Summary& summary);

// The step and the time within its stage at which a restart point was written.
StartPoint start_point_of(const Problem& problem, const io::RestartPoint& point);

}  // namespace quench::app

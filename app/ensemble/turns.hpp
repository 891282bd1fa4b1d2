// Gives the device to each of a rank's batches in turn, until all have reached one position of the
// stage. Nothing here is collective.
//
// If a batch fails, its members go back to where they were parked, and each half tries again. So
// the culprit ends up alone, and fails with the message of its own run.
#pragma once

#include <deque>

#include "app/ensemble/batch.hpp"

namespace quench::app {

class Turns {
 public:
  // No batch takes more than `most_steps`.
  Turns(EnsembleStage& stage, double end, double most_steps);

  [[nodiscard]] bool are_over() const { return waiting_.empty(); }
  // Works for about so long, or until the turns are over.
  void work(double seconds);
  // Parks the batch that has the device, which keeps its turn.
  void park();

  // Whether a batch has run out of steps before the end, and the most that any has taken.
  [[nodiscard]] bool fell_short() const { return fell_short_; }
  [[nodiscard]] Index most_steps_taken() const { return most_taken_; }
  // The sum of the members' positions. Those that have ended or failed count as at the end.
  [[nodiscard]] double sum_of_positions() const;

 private:
  void begin_turn();
  void continue_turn();
  void split_turn(bool by_combination);
  void forget_failed_members();

  EnsembleStage& stage_;
  double end_;
  double most_steps_;
  std::deque<std::vector<Index>> waiting_;  // the first has the turn
  std::optional<Batch> batch_;
  Index taken_ = 0;
  Index most_taken_ = 0;
  bool fell_short_ = false;
};

}  // namespace quench::app

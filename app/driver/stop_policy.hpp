// Decides when a job must write a checkpoint, and when it must stop. All ranks decide together.
#pragma once

#include "app/setup/format.hpp"
#include "app/setup/options.hpp"
#include "io/deck/deck.hpp"

namespace quench::app {

class StopPolicy {
 public:
  StopPolicy(const Options& options, const io::Deck& deck, Communicator ranks);

  // The number of steps that --stop-after still allows.
  [[nodiscard]] double steps_left() const;
  // Counts steps taken. The end of a stage is progress too, of 0 steps.
  void note_progress(Index steps);

  // Collective. Calls `write_checkpoint` if one is due in this stage, and returns whether to stop.
  bool poll(std::size_t stage, const std::function<void()>& write_checkpoint);

  // The cause of the stop: "--wall-time", "--stop-after", "STOP" or a signal's name. Empty unless
  // the job must stop.
  [[nodiscard]] const std::string& stopped_by() const { return stopped_by_; }

 private:
  // Collective. Sets stopped_by_, and returns whether a checkpoint, of `bytes`, is due.
  bool decide(double bytes);
  bool sees_stop_file();
  [[nodiscard]] bool is_out_of_time(double bytes) const;

  const Options& options_;
  const io::Deck& deck_;
  Communicator ranks_;
  std::string stopped_by_;
  Index steps_ = 0;
  bool has_progressed_ = false;

  Stopwatch since_checkpoint_;
  bool has_unsaved_progress_ = false;
  double slowest_checkpoint_ = 0;  // seconds
  double largest_checkpoint_ = 0;  // bytes

  std::optional<Stopwatch> since_poll_;
  double longest_gap_ = 0;  // seconds between two polls
  std::optional<Stopwatch> since_stop_file_check_;
  bool saw_stop_file_ = false;
};

}  // namespace quench::app

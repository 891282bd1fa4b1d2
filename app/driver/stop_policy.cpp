#include "app/driver/stop_policy.hpp"

#include <algorithm>
#include <csignal>

#include "app/setup/resource_estimate.hpp"
#include "app/setup/signals.hpp"
#include "io/run/run_directory.hpp"

namespace quench::app {
namespace {

const Stopwatch since_process_start;

std::string name_of(int signal) {
  switch (signal) {
    case SIGUSR1: return "SIGUSR1";
    case SIGINT: return "SIGINT";
    case SIGHUP: return "SIGHUP";
    case SIGXCPU: return "SIGXCPU";
    default: return "SIGTERM";
  }
}

}  // namespace

StopPolicy::StopPolicy(const Options& options, const io::Deck& deck, Communicator ranks)
    : options_(options), deck_(deck), ranks_(std::move(ranks)) {}

double StopPolicy::steps_left() const {
  return options_.stop_after ? static_cast<double>(*options_.stop_after - steps_)
                             : std::numeric_limits<double>::infinity();
}

void StopPolicy::note_progress(Index steps) {
  steps_ += steps;
  has_progressed_ = has_unsaved_progress_ = true;
}

// The STOP file is checked seldom, because on a parallel file system each check is a request to a
// server.
bool StopPolicy::sees_stop_file() {
  constexpr double kSecondsBetweenChecks = 0.2;
  if (!saw_stop_file_ &&
      (!since_stop_file_check_ || since_stop_file_check_->seconds() >= kSecondsBetweenChecks)) {
    std::error_code ignored;
    saw_stop_file_ = exists(options_.output / io::kStopFile, ignored);
    since_stop_file_check_.emplace();
  }
  return saw_stop_file_;
}

// Until a checkpoint has been timed, its duration is estimated for a slow disk. If that estimate
// forces a checkpoint which proves faster, poll() decides again and the job goes on.
bool StopPolicy::is_out_of_time(double bytes) const {
  constexpr double kSlowBytesPerSecond = 50e6;
  constexpr double kLeastSeconds = 0.25;
  constexpr double kMostShutdownSeconds = 60;
  // A job that stopped before its first step would requeue itself for ever.
  if (!options_.wall_seconds || !has_progressed_) return false;
  const double checkpoint = largest_checkpoint_ > 0
                                ? slowest_checkpoint_ * std::max(bytes / largest_checkpoint_, 1.0)
                                : kLeastSeconds + bytes / kSlowBytesPerSecond;
  const double shutdown =
      std::min(kLeastSeconds + *options_.wall_seconds / 100, kMostShutdownSeconds);
  return since_process_start.seconds() + 1.5 * longest_gap_ + 2 * checkpoint + shutdown >=
         *options_.wall_seconds;
}

bool StopPolicy::decide(double bytes) {
  enum Cause : std::uint8_t { kSignal, kStopFile, kWallTime, kInterval, kCauses };
  std::array<double, kCauses> mine{};
  mine[kSignal] = caught_signal();
  mine[kStopFile] = ranks_.is_root() && sees_stop_file() ? 1 : 0;
  mine[kWallTime] = is_out_of_time(bytes) ? 1 : 0;
  mine[kInterval] =
      has_unsaved_progress_ && since_checkpoint_.seconds() >= deck_.checkpoint.every ? 1 : 0;
  const std::vector<double> any = ranks_.allreduce(mine, std::vector(kCauses, ReduceOp::kMax));
  stopped_by_.clear();
  if (any[kWallTime] != 0) stopped_by_ = "--wall-time";
  if (steps_left() <= 0) stopped_by_ = "--stop-after";
  if (any[kSignal] != 0) stopped_by_ = name_of(static_cast<int>(any[kSignal]));
  if (any[kStopFile] != 0) stopped_by_ = io::kStopFile;
  return !stopped_by_.empty() || any[kInterval] != 0;
}

bool StopPolicy::poll(std::size_t stage, const std::function<void()>& write_checkpoint) {
  if (since_poll_) longest_gap_ = std::max(longest_gap_, since_poll_->seconds());
  const double bytes = checkpoint_bytes(deck_, stage);
  if (decide(bytes)) {
    const Stopwatch stopwatch;
    write_checkpoint();
    slowest_checkpoint_ = std::max(slowest_checkpoint_, stopwatch.seconds());
    largest_checkpoint_ = std::max(largest_checkpoint_, bytes);
    since_checkpoint_ = {};
    has_unsaved_progress_ = false;
    decide(bytes);
  }
  since_poll_.emplace();
  return !stopped_by_.empty();
}

}  // namespace quench::app

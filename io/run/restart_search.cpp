#include "io/run/restart_search.hpp"

#include <fmt/format.h>

#include <tuple>
#include <utility>

#include "io/run/run_directory.hpp"
#include "solvers/base/errors.hpp"

namespace quench::io {
namespace fs = std::filesystem;
namespace {

auto progress_of(const RestartPoint& point) {
  return std::tuple(point.summary.stages.size(), point.summary.stages.back().steps,
                    point.position.between_stages);
}

Index take_last(std::vector<Index>& numbers) {
  const Index last = numbers.back();
  numbers.pop_back();
  return last;
}

}  // namespace

RestartSearch::RestartSearch(Communicator ranks, fs::path directory)
    : ranks_(std::move(ranks)), directory_(std::move(directory)) {
  const fs::path summary = directory_ / kSummaryFile;
  std::string text;
  // Only the root lists the directories, because other nodes may see their changes late.
  ranks_.on_root([&] {
    if (const fs::path folder = directory_ / kCheckpointFolder;
        is_symlink(folder) && !exists(folder)) {
      throw InputError(fmt::format(
          "{} is a link to {}, which is not there. Mount or restore that, or remove the link",
          folder.string(), read_symlink(folder).string()));
    }
    checkpoints_ = checkpoint_numbers(directory_);
    states_ = state_numbers(directory_);
    // The newline makes an empty file count as damaged, and not as missing.
    if (exists(summary)) text = read_text_file(summary).append("\n");
  });
  checkpoints_ = ranks_.broadcast(checkpoints_);
  states_ = ranks_.broadcast(states_);
  text = ranks_.broadcast(text);
  try {
    if (!text.empty()) last_summary_ = parse_summary(text, summary.string());
  } catch (const InputError& error) {
    faults_[summary] = error.what();
  }
}

bool RestartSearch::is_intact(const fs::path& path, RestartFileKind kind) {
  const std::string damage = find_damage(ranks_, path, kind);
  if (damage.empty()) return true;
  faults_[path] = fmt::format("{} is damaged: {}", path.string(), damage);
  damaged_.at(static_cast<std::size_t>(kind)).push_back(path);
  return false;
}

// Returns nothing for the state of a failed solve, or for a state that does not guarantee that the
// output before it is on the disk. No state of format 1 guarantees that.
std::optional<RestartPoint> RestartSearch::open_state(Index stage_number) {
  const fs::path path = directory_ / state_file(stage_number);
  if (!is_intact(path, RestartFileKind::kState)) return std::nullopt;
  std::optional<RestartPoint> point;
  ranks_.run_or_fail_together([&] {
    FileMetadata metadata = read_metadata(path);
    if (metadata.format == 1)
      faults_[path] =
          path.string() + " is of format 1, which does not say what had been written before it";
    if (metadata.summary.empty() || metadata.stage != stage_number) return;
    Summary summary = parse_summary(metadata.summary, path.string());
    if (summary.status != kStopped) return;
    summary.stages.insert(summary.stages.begin(), stage_number - 1, {});
    const StagePosition position{true, summary.stages.back().duration};
    point = {path, std::move(metadata.deck), std::move(summary), position};
  });
  return point;
}

std::optional<RestartPoint> RestartSearch::final_state() {
  const Summary& summary = last_summary_.value();
  const fs::path path = directory_ / state_file(std::ssize(summary.stages));
  if (std::erase(states_, std::ssize(summary.stages)) == 0) {
    faults_[path] = path.string() + " is missing, as it is with output.states = false";
    return std::nullopt;
  }
  if (!is_intact(path, RestartFileKind::kState)) return std::nullopt;
  std::optional<FileMetadata> metadata;
  try {
    ranks_.run_or_fail_together([&] { metadata = read_metadata(path); });
  } catch (const SharedError& error) {  // only HDF5 can find the damage to a state of format 1
    if (error.failure() == Failure::kInput) throw;
    faults_[path] = error.what();
    return std::nullopt;
  }
  if (metadata->step != summary.stages.back().steps) {
    faults_[path] = path.string() + " is not from the end of this run";
    return std::nullopt;
  }
  return RestartPoint{
      path, std::move(metadata->deck), summary, {true, summary.stages.back().duration}};
}

std::optional<RestartPoint> RestartSearch::next() {
  while (!checkpoint_ && !checkpoints_.empty()) {
    const fs::path path = directory_ / checkpoint_file(take_last(checkpoints_));
    if (is_intact(path, RestartFileKind::kCheckpoint))
      ranks_.run_or_fail_together([&] { checkpoint_ = read_checkpoint(path); });
  }
  // A state that cannot be ahead of the checkpoint need not be read yet.
  const Index first_ahead = checkpoint_ ? std::ssize(checkpoint_->summary.stages) : 1;
  while (!state_ && !states_.empty() && states_.back() >= first_ahead)
    state_ = open_state(take_last(states_));
  const bool is_state_ahead =
      state_ && (!checkpoint_ || progress_of(*state_) > progress_of(*checkpoint_));
  return std::exchange(is_state_ahead ? state_ : checkpoint_, std::nullopt);
}

}  // namespace quench::io

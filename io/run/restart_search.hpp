// Finds the checkpoints and states from which a run can resume, the furthest first. The search is
// collective, and changes no file.
#pragma once

#include <array>
#include <map>
#include <optional>

#include "io/file/checksum.hpp"
#include "io/run/checkpoints.hpp"

namespace quench::io {

class RestartSearch {
 public:
  // Throws an InputError if the directory of checkpoints is a dangling link.
  RestartSearch(Communicator ranks, std::filesystem::path directory);

  // The summary.json of the last job. There is none if the job was killed, or the file is damaged.
  [[nodiscard]] const std::optional<Summary>& last_summary() const { return last_summary_; }
  [[nodiscard]] bool has_finished() const {
    return last_summary_ && last_summary_->status == kFinished;
  }
  // The last state of a finished run, if it is intact and matches the summary.
  std::optional<RestartPoint> final_state();
  // Each call returns an earlier point than the last. A point from a state has the summary of its
  // own stage, and blank ones for the earlier stages. A read error throws.
  std::optional<RestartPoint> next();

  // The files that have been skipped so far, each with a sentence that says what is wrong.
  [[nodiscard]] const std::map<std::filesystem::path, std::string>& faults() const {
    return faults_;
  }
  // The checkpoints, or the states, that have been skipped because their checksums fail.
  [[nodiscard]] const std::vector<std::filesystem::path>& damaged(RestartFileKind kind) const {
    return damaged_.at(static_cast<std::size_t>(kind));
  }

 private:
  bool is_intact(const std::filesystem::path& path, RestartFileKind kind);
  std::optional<RestartPoint> open_state(Index stage_number);

  Communicator ranks_;
  std::filesystem::path directory_;
  std::optional<Summary> last_summary_;
  std::vector<Index> checkpoints_;  // the numbers not yet tried, in rising order
  std::vector<Index> states_;
  std::optional<RestartPoint> checkpoint_;  // found intact, and not yet returned
  std::optional<RestartPoint> state_;
  std::map<std::filesystem::path, std::string> faults_;
  std::array<std::vector<std::filesystem::path>, 2> damaged_;
};

}  // namespace quench::io

// The names of the files in a run directory, and the rules for overwriting or resuming an earlier
// run there. Only one rank may use these.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "io/file/files.hpp"

namespace quench::io {

constexpr const char* kDeckFile = "deck.toml";
constexpr const char* kLogFile = "log.txt";
constexpr const char* kDiagnosticsFile = "diagnostics.csv";
constexpr const char* kMembersFile = "members.csv";
constexpr const char* kSummaryFile = "summary.json";
constexpr const char* kSetupFile = "setup.json";
constexpr const char* kVortexFile = "vortices.csv";
// Carries the fields to a stage with a new grid, if the deck writes no states.
constexpr const char* kHandoverFile = "handover.h5";
constexpr const char* kCheckpointFolder = "checkpoints";
constexpr const char* kStopFile = "STOP";

// While this file exists, the run's other files are being deleted, and must be ignored.
constexpr const char* kOverwriteMark = "OVERWRITING";
// The start of the log's line for a checkpoint. That line proves that there was a checkpoint, even
// after all have been deleted.
constexpr const char* kCheckpointNotice = "  checkpoint at step ";

// The names of the numbered files, relative to the run directory.
std::string state_file(Index stage_number);
std::string solid_mask_file(Index stage_number);
std::string modes_file(Index stage_number);
std::string modes_table_file(Index stage_number);
std::string checkpoint_file(Index number);

// The numbers of the checkpoints, or the states, that exist, in rising order.
std::vector<Index> checkpoint_numbers(const std::filesystem::path& directory);
std::vector<Index> state_numbers(const std::filesystem::path& directory);

// What a directory holds of an earlier run, from the least to the most.
enum class Traces : std::uint8_t {
  kNone,      // no run, or one that is being overwritten
  kNoFrames,  // a run that has written at most its tables
  kFrames,
  kRestartPoint,  // a run that has written a checkpoint or a state, even one that is now gone
};
Traces traces_in(const std::filesystem::path& directory);

class RunDirectory {
 public:
  // What to do if the directory holds an earlier run.
  enum class Earlier : std::uint8_t { kRefuse, kOverwrite, kResume };

  // Throws an InputError if the run may not use the directory. Changes nothing, but locks the
  // directory against other runs if it exists.
  RunDirectory(std::filesystem::path path, Earlier earlier);

  // Throws an InputError if starting afresh would delete one of the deck's input files.
  void protect(const std::vector<std::filesystem::path>& inputs) const;

  // Makes the directory, and deletes an earlier run's files. Returns the open log, unless the user
  // has redirected the program's output to that very file.
  [[nodiscard]] std::optional<File> claim_afresh();
  // Deletes temporary files, the files of stages after `stage_number`, and the `superseded`
  // checkpoints and states. Renames the `damaged` checkpoints so that they no longer count. Returns
  // the open log.
  [[nodiscard]] File claim_to_resume(Index stage_number,
                                     const std::vector<std::filesystem::path>& superseded,
                                     const std::vector<std::filesystem::path>& damaged);
  // Deletes summary.json, which only a run that has ended may have.
  void remove_summary() const { std::filesystem::remove(path_ / kSummaryFile); }

 private:
  [[noreturn]] void refuse(const std::string& cause) const;
  void check_contents() const;
  void lock(const File& file) const;
  void lock_log();
  // Replaces the log by a new file, because a copy of the run made of hard links shares the old
  // one.
  void replace_log(std::string_view text);
  void delete_run();

  std::filesystem::path path_;
  Earlier earlier_;
  bool held_run_ = false;  // whether the directory held a run when this object was made
  // The directory and the log are both locked: NFS cannot lock a directory, and users move logs.
  std::optional<File> folder_;
  std::optional<File> log_;
};

}  // namespace quench::io

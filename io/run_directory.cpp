#include "io/run_directory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>

#include "solvers/errors.hpp"

namespace quench::io {

namespace fs = std::filesystem;

namespace {

// Whether Quench writes a file of this name, relative to the run directory.
bool is_ours(std::string name) {
  if (name.ends_with(kDraftSuffix)) name.resize(name.size() - kDraftSuffix.size());
  const std::size_t digits = name.find_first_of("0123456789");
  if (digits != std::string::npos) {
    const Index number = std::strtoll(&name[digits], nullptr, 10);
    return name == state_file(number) || name == snapshot_file(number);
  }
  return name == kDeckFile || name == kLogFile || name == kDiagnosticsFile ||
         name == kSummaryFile || name == kSnapshotIndex;
}

std::vector<fs::path> our_files(const fs::path& directory) {
  std::vector<fs::path> found;
  for (const fs::path folder : {"", kSnapshotFolder}) {
    if (!fs::is_directory(directory / folder)) continue;
    for (const fs::directory_entry& entry : fs::directory_iterator(directory / folder)) {
      if (is_ours(folder / entry.path().filename())) found.push_back(entry.path());
    }
  }
  std::ranges::sort(found);
  return found;
}

bool begins_with(const fs::path& path, const std::string& opening) {
  std::string text(opening.size(), '\0');
  std::ifstream(path).read(text.data(), std::ssize(text));
  return text == opening;
}

void lock(TextFile& log, const fs::path& directory) {
  if (!log.try_lock())
    throw InputError(
        fmt::format("{}: a run in progress is using this directory", directory.string()));
}

}  // namespace

std::string state_file(Index stage_number) { return fmt::format("state_{}.h5", stage_number); }
std::string snapshot_file(Index number) {
  return fmt::format("{}/{:06}.h5", kSnapshotFolder, number);
}

void RunDirectory::check() const {
  const auto refuse = [&](const std::string& cause) {
    throw InputError(path.string() + ": " + cause);
  };
  if (path.empty()) throw InputError("--output: expected a directory's name");
  fs::path ancestor;
  for (const fs::path& part : path) {
    ancestor /= part;
    if (!fs::exists(ancestor) || fs::is_directory(ancestor)) continue;
    throw InputError(ancestor.string() + ": this is a file; choose another --output");
  }
  const std::vector<fs::path> files = our_files(path);
  if (files.empty()) return;

  const bool never_began =
      files.size() == 1 && fs::exists(path / kLogFile) && fs::is_empty(path / kLogFile);
  if (!never_began && !begins_with(path / kLogFile, kLogOpening) &&
      !begins_with(path / kDiagnosticsFile, "stage,step,t")) {
    refuse(
        fmt::format("a run would replace {}, which Quench did not write; choose another --output",
                    files.front().string()));
  }
  if (!overwrite)
    refuse("this holds an earlier run; add --overwrite to replace it, or choose another --output");
  if (fs::exists(path / kLogFile)) {
    TextFile log(path / kLogFile, "a");
    lock(log, path);
  }
  for (const fs::path& input : inputs) {
    if (std::ranges::none_of(files, [&](const fs::path& file) {
          return fs::exists(file) && fs::equivalent(file, input);
        }))
      continue;
    refuse(fmt::format("--overwrite would delete {}, which this run reads; choose another --output",
                       input.string()));
  }
}

TextFile RunDirectory::claim() const {
  check();
  if (std::error_code error; !fs::create_directories(path, error) && error) {
    throw std::system_error(error, path.string() + ": cannot make the run directory");
  }
  TextFile log(path / kLogFile, "a");
  lock(log, path);
  for (const fs::path& file : our_files(path)) {
    if (file.filename() != kLogFile) fs::remove(file);
  }
  log.cut_back(0);
  return log;
}

}  // namespace quench::io

// Reads a deck into typed values. Any fault in the deck throws an InputError.
#pragma once

#include <filesystem>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "io/file/ensemble.hpp"
#include "io/hdf5/array_file.hpp"
#include "io/series/output_format.hpp"
#include "solvers/problem/problem.hpp"

namespace quench::io {

struct OutputSettings {
  Precision precision = Precision::kDouble;  // of snapshots and views
  Index stride = 1;
  FormatSet formats{};
  bool states = true;
};

struct CheckpointSettings {
  double every = 30 * 60;  // seconds of wall-clock time
  Index keep = 2;
};

class Entry;

struct Deck {
  std::string title;
  std::string text;                   // the deck as run, with the overrides and with absolute paths
  std::shared_ptr<const Entry> root;  // the parsed text, with line numbers for messages
  std::shared_ptr<const Problem> problem;  // in an ensemble, that of the first member
  std::optional<Ensemble> ensemble;
  OutputSettings output;
  CheckpointSettings checkpoint;
  std::vector<std::filesystem::path> input_files;
  // The arrays read from HDF5 files, by the key of the table that names the file: "initial",
  // "parameters.k" or "stage.2.set.k".
  std::map<std::string, std::vector<StoredArray>> input_arrays;
  // The checksums of what was read from other files, by the same keys.
  std::map<std::string, Checksum> input_checksums;
  std::string missing_initial;     // if not empty, why the deck can only resume
  Index array_bytes = 0;           // the memory that arrays and tables from files take on each rank
  bool has_coarser_noise = false;  // if so, the deck must not be run; see ReadOptions

  // For an ensemble: reads the problem of some members, which run as one batch. Throws an
  // InputError if the deck is not valid for them, as when they differ in what must be one number.
  std::function<std::shared_ptr<const Problem>(std::span<const Index> members)> problem_of;

  // The columns of diagnostics.csv, after the leading ones.
  [[nodiscard]] std::vector<std::string> columns() const;
};

std::string read_deck_file(const std::filesystem::path& path);

struct ReadOptions {
  bool resumes = false;  // if so, initial.file need not exist any more
  // On a grid of more points, a noise(k_max) on fewer stands in for the deck's. That saves the
  // memory of a deck that is only checked, or whose run may yet be refused.
  Index most_noise_points = std::numeric_limits<Index>::max();
};

// `path` appears in messages, and relative paths in the deck start from its directory.
Deck parse_deck(const std::string& text, const std::filesystem::path& path,
                std::span<const std::string> overrides = {}, const ReadOptions& options = {});

}  // namespace quench::io

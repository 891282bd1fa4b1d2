#include "io/checkpoints.hpp"

#include <fmt/core.h>

#include <ranges>

#include "io/checksum.hpp"
#include "io/hdf5/array_file.hpp"
#include "io/hdf5/field_file.hpp"
#include "io/run_directory.hpp"
#include "solvers/errors.hpp"

namespace quench::io {

namespace fs = std::filesystem;

namespace {

// Beside the memory's own numbers.
constexpr const char* kBetweenStages = "between_stages";
constexpr const char* kElapsed = "t_stage";

// The root's list, because other nodes may see the folder late.
std::vector<Index> shared_numbers(const Communicator& ranks, const fs::path& directory) {
  std::vector<Index> numbers;
  ranks.on_root([&] { numbers = checkpoint_numbers(directory); });
  return ranks.broadcast(numbers);
}

RestartPoint read_checkpoint(const fs::path& path) {
  FileLabel label = read_label(path);
  const RestartLabel& restart = label.restart.value();
  return {path,
          std::move(label.deck),
          parse_summary(restart.summary, path.string()),
          {restart.numbers.at(kBetweenStages) != 0, restart.numbers.at(kElapsed)},
          restart.numbers,
          true};
}

std::string deck_of_last_state(const fs::path& path, const Summary& summary) {
  if (!exists(path))
    throw std::runtime_error(path.string() + " is missing, as it is with output.states = false");
  FileLabel label = read_label(path);
  if (label.step != summary.stages.back().steps) {
    throw std::runtime_error(path.string() + " is not from the end of this run");
  }
  return std::move(label.deck);
}

// Those along which a stage and the one before it are periodic, and the box does not grow.
AxisSet seamless_axes(const Problem& problem, std::size_t stage) {
  const Stage& before = problem.stages[stage == 0 ? 0 : stage - 1];
  const Grid& grid = problem.grid(stage);
  AxisSet axes = periodic_axes(before.boundaries) & periodic_axes(problem.stages[stage].boundaries);
  for (int axis = 0; axis < kAxes; ++axis) {
    if (grid.lower[axis] < before.grid.lower[axis] || grid.upper[axis] > before.grid.upper[axis])
      axes &= ~axis_bit(axis);
  }
  return axes;
}

}  // namespace

fs::path write_checkpoint(Domain& domain, const fs::path& directory, FileLabel label,
                          const Summary& summary, const Standing& standing, Numbers numbers,
                          std::span<const ArraySource> arrays, Index keep) {
  const Communicator& ranks = domain.ranks();
  const std::vector<Index> earlier = shared_numbers(ranks, directory);
  fs::path path = directory / checkpoint_file(earlier.empty() ? 1 : earlier.back() + 1);
  numbers[kBetweenStages] = standing.between_stages ? 1 : 0;
  numbers[kElapsed] = standing.elapsed;
  label.restart = {print_summary(summary), std::move(numbers)};
  ranks.on_root([&] {
    fs::create_directories(directory / kCheckpointFolder);
    sync_path(directory);
  });
  write_field_file(domain, path, {domain.grid()}, label, arrays);
  ranks.on_root([&] {
    sync_path(directory / kCheckpointFolder);
    for (Index i = 0; i <= std::ssize(earlier) - keep; ++i) {
      fs::remove(directory / checkpoint_file(earlier[i]));
    }
  });
  return path;
}

Saved RestartPoint::saved(const Problem& problem, std::size_t stage) const {
  const Quantity quantity = problem.vanishes_beyond_box() ? Quantity::kWave : Quantity::kLevel;
  return {
      file.string(), numbers,
      [grid = problem.grid(stage), quantity, path = file, periodic = seamless_axes(problem, stage),
       in_checkpoint = is_checkpoint](const std::string& name) {
        const StoredArray array{path, dataset_for(name, in_checkpoint), "--resume", kPartDataset,
                                periodic};
        if (!find_array(array)) {
          throw InputError(
              fmt::format("{}: the deck now uses {}, which the run has not kept from its start",
                          path.string(), name));
        }
        return open_array_file(array, grid, quantity);
      }};
}

FinishSearch find_finish(const Communicator& ranks, const fs::path& directory) {
  const fs::path path = directory / kSummaryFile;
  std::string text;
  ranks.on_root([&] {
    if (exists(path))
      text = read_whole(path).append("\n");  // so that an empty one is not taken for none
  });
  text = ranks.broadcast(text);
  if (text.empty()) return {};
  Summary summary;
  try {
    summary = parse_summary(text, path.string());
  } catch (const InputError& error) {
    return {std::nullopt, error.what()};
  }
  if (summary.status != kFinished) return {};

  const fs::path state = directory / state_file(std::ssize(summary.stages));
  std::string deck;
  std::string fault;
  ranks.on_root([&] {
    try {
      deck = deck_of_last_state(state, summary);  // safer than deck.toml, which users edit
    } catch (const std::runtime_error& error) {
      fault = error.what();
      deck = read_whole(directory / kDeckFile);
    }
  });
  return {
      RestartPoint{state, ranks.broadcast(deck), summary, {true, summary.stages.back().duration}},
      ranks.broadcast(fault)};
}

CheckpointSearch find_checkpoint(const Communicator& ranks, const fs::path& directory) {
  CheckpointSearch search;
  const std::vector<Index> numbers = shared_numbers(ranks, directory);
  for (const Index number : std::views::reverse(numbers)) {
    const fs::path path = directory / checkpoint_file(number);
    try {
      check_seal(ranks, path);
    } catch (const SharedError& error) {
      search.damaged[path] = error.what();
      continue;
    }
    ranks.agree([&] { search.newest_good = read_checkpoint(path); });
    break;
  }
  return search;
}

}  // namespace quench::io

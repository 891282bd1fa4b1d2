#include "io/run/checkpoints.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/hdf5/array_file.hpp"
#include "io/hdf5/resampling_check.hpp"
#include "io/run/run_directory.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/integrators/compensated_sum.hpp"

namespace quench::io {

namespace fs = std::filesystem;

namespace {

// The names under which the StagePosition is stored, beside the numbers of the restart state.
constexpr const char* kBetweenStages = "between_stages";
constexpr const char* kElapsed = "t_stage";

// An array of zeros, in place of the remainder of a compensated sum, which format 1 did not store.
ArrayFile zeros(const std::string& origin) {
  const auto fill = [](const Block& block, std::complex<double>* values) {
    std::fill_n(values, block.points(), 0);
  };
  return {origin, [fill]() -> ArrayFile::Reader { return fill; }};
}

// The axes that are periodic in both this stage and the one before, and along which the box does
// not grow. Resampling wraps around along these.
AxisSet axes_that_stay_periodic(const Problem& problem, std::size_t stage) {
  const Stage& before = problem.stages[stage == 0 ? 0 : stage - 1];
  const Grid& grid = problem.grid(stage);
  AxisSet axes = periodic_axes(before.boundaries) & periodic_axes(problem.stages[stage].boundaries);
  for (int axis = 0; axis < kAxes; ++axis) {
    if (grid.lower[axis] < before.grid.lower[axis] || grid.upper[axis] > before.grid.upper[axis])
      axes &= ~axis_bit(axis);
  }
  return axes;
}

// An array of a file of this run, as that stage wants it. The dataset is left to be named.
StoredArray array_of_run(const fs::path& file, const Problem& problem, std::size_t stage) {
  return {file,
          "",
          "--resume",
          problem.grid(stage),
          axes_that_stay_periodic(problem, stage),
          kSolidMaskDataset,
          true};
}

}  // namespace

fs::path write_checkpoint(const Communicator& ranks, const fs::path& directory,
                          FileMetadata metadata, const Summary& summary,
                          const StagePosition& position, Numbers numbers, Index keep,
                          const FileWriter& write) {
  // Only the root lists the directory, because other nodes may see its changes late.
  std::vector<Index> earlier;
  ranks.on_root([&] { earlier = checkpoint_numbers(directory); });
  earlier = ranks.broadcast(earlier);
  fs::path path = directory / checkpoint_file(earlier.empty() ? 1 : earlier.back() + 1);
  numbers[kBetweenStages] = position.between_stages ? 1 : 0;
  numbers[kElapsed] = position.elapsed;
  metadata.summary = print_summary(summary);
  metadata.restart = std::move(numbers);
  ranks.on_root([&] {
    fs::create_directories(directory / kCheckpointFolder);
    sync_path(directory);
  });
  write(path, metadata);
  ranks.on_root([&] {
    sync_path(directory / kCheckpointFolder);
    for (Index i = 0; i <= std::ssize(earlier) - keep; ++i) {
      fs::remove(directory / checkpoint_file(earlier[i]));
    }
  });
  return path;
}

SavedState RestartPoint::saved(const Problem& problem, std::size_t stage) const {
  Extension extension = problem.vanishes_beyond_box() ? Extension::kZero : Extension::kClamp;
  if (problem.has_finite_volumes()) extension = Extension::kConserve;
  const StoredArray any = array_of_run(file, problem, stage);
  const auto open = [&problem, stage, any, extension, in_checkpoint = is_checkpoint,
                     version = format](const std::string& name) {
    if (version == 1 && name.ends_with(kRemainderSuffix)) return zeros(any.origin);
    StoredArray array = any;
    array.dataset = dataset_for(name, in_checkpoint);
    if (stage > 0 && problem.has_new_grid(stage)) array.series = problem.series_of(name, stage - 1);
    // A run that has not kept the peaks of heat's faces goes on from those of the cells.
    if (name == "T_peak_of_faces" && !find_array(array))
      array.dataset = dataset_for("T_peak", in_checkpoint);
    if (!find_array(array)) {
      throw InputError(
          fmt::format("{}: the deck now uses {}, which the run has not kept from its start",
                      array.path.string(), name));
    }
    return open_array_file(array, extension);
  };
  return {file.string(), numbers, open};
}

Handover::Remap RestartPoint::remap(const Problem& problem, std::size_t stage) const {
  return [any = array_of_run(file, problem, stage)](const std::string& name, Handover::Rule rule) {
    constexpr std::array kExtensions{Extension::kConserve, Extension::kWeighted, Extension::kLowest,
                                     Extension::kHighest};
    StoredArray array = any;
    array.dataset = name;
    if (rule == Handover::Rule::kWeightedMean) array.mask = Handover::kWeight;
    return open_array_file(array, kExtensions.at(static_cast<std::size_t>(rule)));
  };
}

std::optional<Finding> RestartPoint::aliasing(const Problem& problem, std::size_t stage) const {
  const Stage& next = problem.stages[stage];
  if (problem.has_finite_volumes() || problem.vanishes_beyond_box() ||
      !next.checks[Check::kSampling])
    return std::nullopt;
  std::vector<StoredArray> fields;
  for (const NamedFormula& field : problem.state_fields()) {
    const auto change = std::ranges::find(next.apply, field.name, &NamedFormula::name);
    const bool is_replaced = change != next.apply.end() && !change->formula.value.uses().data;
    if (is_replaced) continue;
    fields.emplace_back(array_of_run(file, problem, stage)).dataset =
        dataset_for(field.name, is_checkpoint);
  }
  return aliasing_of_fields(fields);
}

RestartPoint read_checkpoint(const fs::path& path) {
  FileMetadata metadata = read_metadata(path);
  const Numbers& numbers = metadata.restart.value();
  return {path,
          std::move(metadata.deck),
          parse_summary(metadata.summary, path.string()),
          {numbers.at(kBetweenStages) != 0, numbers.at(kElapsed)},
          numbers,
          true,
          metadata.format};
}

}  // namespace quench::io

#include "io/hdf5/resampling_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "io/hdf5/input_dataset.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/mesh/chunks.hpp"

namespace quench::io {
namespace {

// How the stored points along one axis lie on the grid.
struct StoredAxis {
  std::vector<double> lengths;  // of each point's cell
  std::vector<bool> is_cut;
  // If the file is finer: |second difference| / |value| for the shortest wave that the grid holds.
  std::optional<double> most_curvature;

  StoredAxis(const StoredArray& array, int axis, const hdf5::InputDataset& dataset)
      : lengths(dataset.shape()[axis], 1), is_cut(lengths.size()) {
    const std::vector<double>& at = dataset.coordinates()[axis];
    const Grid& grid = array.grid;
    if (at.size() < 2 || grid.points[axis] == 1) return;
    const bool is_even = is_evenly_spaced(at);
    const double spacing = (at.back() - at.front()) / static_cast<double>(at.size() - 1);
    const bool repeats =
        (array.periodic & axis_bit(axis)) != 0 && is_even &&
        std::fabs(at.back() - at.front() + spacing - grid.length(axis)) <= 0.01 * spacing;
    for (std::size_t i = 0; i < at.size(); ++i) {
      const std::size_t below = i == 0 ? 0 : i - 1;
      const std::size_t above = std::min(i + 1, at.size() - 1);
      lengths[i] = (at[above] - at[below]) / static_cast<double>(above - below);
      const double beyond = std::max(grid.lower[axis] - at[i], at[i] - grid.upper[axis]);
      is_cut[i] = !repeats && beyond > lengths[i] / 4;
    }
    if (is_even && spacing < 0.99 * grid.spacing(axis))
      most_curvature = 2 - 2 * std::cos(std::numbers::pi * spacing / grid.spacing(axis));
  }

  [[nodiscard]] bool is_finer() const { return most_curvature.has_value(); }
  [[nodiscard]] bool may_lose() const { return is_finer() || is_cut.front() || is_cut.back(); }

  void leave_out_cut_cells() {
    for (std::size_t i = 0; i < lengths.size(); ++i) {
      if (is_cut[i]) lengths[i] = 0;
    }
  }
};

// The squared norm of stored fields, and how much of it a new grid loses.
struct ResamplingLosses {
  double total = 0;
  double cut = 0;
  std::array<double, kAxes> cut_along{};
  std::array<double, kAxes> aliased_along{};
  // What the total would be, were the density everywhere as in the file's first or last cell.
  std::array<std::array<double, 2>, kAxes> as_at_ends{};

  void add(const std::vector<StoredAxis>& axes, const Block& piece,
           const AxisResampler::Values& values) {
    const Index3 strides{1, piece.count[0], piece.count[0] * piece.count[1]};
    for (Index i = 0; i < piece.points(); ++i) {
      const Index3 local{i % strides[1], i % strides[2] / strides[1], i / strides[2]};
      double norm = std::norm(values[i]);
      for (int axis = 0; axis < kAxes; ++axis)
        norm *= axes[axis].lengths[piece.first[axis] + local[axis]];
      bool is_cut = false;
      for (int axis = 0; axis < kAxes; ++axis) {
        const StoredAxis& along = axes[axis];
        const Index place = piece.first[axis] + local[axis];
        const auto points = static_cast<double>(along.lengths.size());
        if (place == 0) as_at_ends[axis][0] += points * norm;
        if (place == std::ssize(along.lengths) - 1) as_at_ends[axis][1] += points * norm;
        if (along.is_cut[place]) {
          is_cut = true;
          cut_along[axis] += norm;
        } else if (along.most_curvature && local[axis] >= 2 &&
                   local[axis] + 2 < piece.count[axis] &&
                   is_short_wave(&values[i], strides[axis], *along.most_curvature)) {
          aliased_along[axis] += norm;
        }
      }
      total += norm;
      cut += is_cut ? norm : 0;
    }
  }

  // A gas that fills the file along an axis is no cloud, and any part of it may be taken.
  void forgive_filled_axes() {
    constexpr double kFilled = 0.5;
    for (int axis = 0; axis < kAxes; ++axis) {
      if (std::ranges::min(as_at_ends[axis]) > kFilled * total) cut_along[axis] = 0;
    }
    cut = std::min(cut, cut_along[0] + cut_along[1] + cut_along[2]);
  }

  // A jump is as sharply curved as a short wave, but at no more than two points in a row.
  static bool is_short_wave(const std::complex<double>* value, Index stride, double curvature) {
    return std::ranges::all_of(std::array{value, value - stride, value + stride}, [&](auto* at) {
      return std::norm(at[-stride] - 2.0 * *at + at[stride]) >
             curvature * curvature * std::norm(*at);
    });
  }
};

std::vector<StoredAxis> axes_of(const StoredArray& array, const hdf5::InputDataset& dataset) {
  return {{array, 0, dataset}, {array, 1, dataset}, {array, 2, dataset}};
}

// The pieces of a dataset that are read: all of a small one, and an even sample of a large one.
std::vector<Block> sampled_pieces(const hdf5::InputDataset& dataset) {
  constexpr Index kValuesPerRead = Index{1} << 21;
  constexpr Index kMostReads = 16;
  const std::vector<Block> pieces = chunks_of({.count = dataset.shape()}, kValuesPerRead);
  const Index reads = std::min(kMostReads, std::ssize(pieces));
  std::vector<Block> sample(reads);
  for (Index i = 0; i < reads; ++i)
    sample[i] = pieces[(2 * i + 1) * std::ssize(pieces) / (2 * reads)];
  return sample;
}

// Adds one component of a wave function, and returns its coordinates.
Coordinates add_component(const StoredArray& array, ResamplingLosses& losses) {
  const hdf5::Handle file = hdf5::open_to_read(array.path);
  const hdf5::InputDataset dataset(file, array.dataset, array.grid.dimensions);
  const std::vector<StoredAxis> axes = axes_of(array, dataset);
  if (std::ranges::any_of(axes, &StoredAxis::may_lose)) {
    for (const Block& piece : sampled_pieces(dataset)) losses.add(axes, piece, dataset.read(piece));
  }
  return dataset.coordinates();
}

// The medians of the real and of the imaginary parts. A missing value counts as 0.
std::complex<double> median_of(AxisResampler::Values values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  const auto of_part = [&](auto part) {
    const auto key = [&](std::complex<double> value) {
      return std::isnan(part(value)) ? 0 : part(value);
    };
    std::ranges::nth_element(values, middle, {}, key);
    return key(*middle);
  };
  return {of_part([](auto value) { return value.real(); }),
          of_part([](auto value) { return value.imag(); })};
}

// Adds a field's departure from its median within the box, so that a peak counts as much on a
// background as without one. Returns the field's coordinates.
Coordinates add_variation(const StoredArray& array, ResamplingLosses& losses) {
  // A field that is uniform but for rounding or a faint seed has no detail to lose.
  constexpr double kFaintVariation = 1e-3;  // of the median
  const hdf5::Handle file = hdf5::open_to_read(array.path);
  const hdf5::InputDataset dataset(file, array.dataset, array.grid.dimensions);
  std::vector<StoredAxis> axes = axes_of(array, dataset);
  if (dataset.encoding().has_labels() || std::ranges::none_of(axes, &StoredAxis::is_finer))
    return {};
  for (StoredAxis& along : axes) along.leave_out_cut_cells();
  for (const Block& piece : sampled_pieces(dataset)) {
    AxisResampler::Values values = dataset.read(piece);
    const std::complex<double> median = median_of(values);
    for (std::complex<double>& value : values)
      value = std::isnan(std::norm(value)) ? 0 : value - median;
    losses.add(axes, piece, values);
    std::ranges::fill(values, kFaintVariation * median);
    losses.add(axes, piece, values);
  }
  return dataset.coordinates();
}

// Adds each array by `add`, and returns the finest coordinates along each axis.
Coordinates add_all(std::span<const StoredArray> arrays, ResamplingLosses& losses,
                    Coordinates (*add)(const StoredArray&, ResamplingLosses&)) {
  Coordinates stored;
  for (const StoredArray& array : arrays) {
    try {
      Coordinates own = add(array, losses);
      for (int axis = 0; axis < kAxes; ++axis) {
        if (own[axis].size() > stored[axis].size()) stored[axis] = std::move(own[axis]);
      }
    } catch (const std::runtime_error& error) {
      throw InputError(fmt::format("{} ({}): {}", array.origin, array.path.string(), error.what()));
    }
  }
  return stored;
}

int axis_of_largest(const std::array<double, kAxes>& sums) {
  return static_cast<int>(std::ranges::max_element(sums) - sums.begin());
}

// The number of points along an axis of the grid that would have the file's spacing.
double points_at_spacing_of(const Coordinates& stored, const Grid& grid, int axis) {
  return grid.length(axis) / (stored[axis][1] - stored[axis][0]);
}

}  // namespace

void require_whole_cloud(std::span<const StoredArray> components, const Stage& stage) {
  const Checks& checks = stage.checks;
  // The start of a stage that relaxes is only a guess, so it may lose some of its norm.
  if (stage.relaxes() || !(checks[Check::kEdge] || checks[Check::kSampling])) return;
  const std::string origin =
      fmt::format("{} ({})", components.front().origin, components.front().path.string());
  ResamplingLosses losses;
  const Coordinates stored = add_all(components, losses, add_component);
  if (!(losses.total > 0)) return;
  losses.forgive_filled_axes();

  if (const double share = losses.cut / losses.total; checks.is_exceeded(Check::kEdge, share)) {
    const int axis = axis_of_largest(losses.cut_along);
    throw InputError(checks.message(
        origin,
        {Check::kEdge, share,
         fmt::format("the box is too small along {0}: it cuts off a share of {1:.2g} of the "
                     "file's cloud. Widen it towards the file's {0} = [{2:.3g}, {3:.3g}]",
                     kAxisNames[axis], share, stored[axis].front(), stored[axis].back())}));
  }
  const int axis = axis_of_largest(losses.aliased_along);
  const double share = losses.aliased_along[axis] / losses.total;
  if (!checks.is_exceeded(Check::kSampling, share)) return;
  throw InputError(checks.message(
      origin,
      {Check::kSampling, share,
       fmt::format("the grid is too coarse along {0}: a share of {1:.2g} of the file's "
                   "cloud lies in waves that the points alias. Use the file's spacing, "
                   "which takes {2:.0f} points along {0}",
                   kAxisNames[axis], share, points_at_spacing_of(stored, stage.grid, axis))}));
}

std::optional<Finding> aliasing_of_fields(std::span<const StoredArray> fields) {
  ResamplingLosses losses;
  const Coordinates stored = add_all(fields, losses, add_variation);
  const int axis = axis_of_largest(losses.aliased_along);
  const double share = losses.aliased_along[axis] / losses.total;
  if (!(share > 0)) return std::nullopt;
  return Finding{
      Check::kSampling, share,
      fmt::format(
          "the grid is too coarse along {0}: a share of {1:.2g} of the fields' variation "
          "lies in waves that the points alias. Their own spacing takes {2:.0f} points along {0}",
          kAxisNames[axis], share, points_at_spacing_of(stored, fields.front().grid, axis))};
}

}  // namespace quench::io

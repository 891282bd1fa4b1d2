#include "io/resample/block_resampling.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "io/resample/series_resampling.hpp"

namespace quench::io {
namespace {

constexpr Index kPeriodicMargin = AxisResampler::kMaxNodes / 2;

// The coordinates of one period of a periodic array, with a margin for the stencil at each end.
struct ExtendedAxis {
  std::vector<double> points;
  Index first;  // the array's index of the first point, before it is wrapped
};

// Takes the period that starts near the coordinate `lower`.
ExtendedAxis extended_periodically(std::span<const double> points, double lower) {
  const Index count = std::ssize(points);
  const double spacing = (points.back() - points.front()) / static_cast<double>(count - 1);
  ExtendedAxis all{{}, static_cast<Index>((lower - points.front()) / spacing) - kPeriodicMargin};
  for (Index i = all.first; i < all.first + count + 2 * kPeriodicMargin; ++i) {
    const Index nearest = std::clamp(i, Index{0}, count - 1);
    all.points.push_back(points[nearest] + static_cast<double>(i - nearest) * spacing);
  }
  return all;
}

// The cells of a periodic array over all the periods that the box's axis touches, with a margin for
// the stencils. Also gives the array's index of the first cell, before it is wrapped.
std::pair<StoredCells, Index> repeated_cells(const StoredCells& cells, const Grid& grid, int axis) {
  const Index count = std::ssize(cells.points);
  const double period = cells.faces.back() - cells.faces.front();
  const auto cell_at = [&](double x) {
    const double periods = std::floor((x - cells.faces.front()) / period);
    const auto above = std::ranges::upper_bound(cells.faces, x - periods * period);
    return static_cast<Index>(periods) * count + (above - cells.faces.begin()) - 1;
  };
  const auto repeated = [&](const std::vector<double>& places, Index i) {
    const Index own = (i % count + count) % count;
    const Index periods = (i - own) / count;
    return places[own] + static_cast<double>(periods) * period;
  };
  const Index first = cell_at(grid.lower[axis]) - kPeriodicMargin;
  const Index last = cell_at(grid.upper[axis]) + kPeriodicMargin;
  StoredCells all{{}, {repeated(cells.faces, first)}, cells.are_guessed};
  for (Index i = first; i <= last; ++i) {
    all.points.push_back(repeated(cells.points, i));
    all.faces.push_back(repeated(cells.faces, i + 1));
  }
  return {std::move(all), first};
}

// Reads a plane that may reach beyond the array, which then repeats periodically.
AxisResampler::Values read_repeating(const BoxReader& read, const Block& plane,
                                     const Index3& shape) {
  AxisResampler::Values values(plane.points());
  Block part = plane;
  const auto select_range = [&](int axis, Index done) {
    part.first[axis] = ((plane.first[axis] + done) % shape[axis] + shape[axis]) % shape[axis];
    part.count[axis] = std::min(plane.count[axis] - done, shape[axis] - part.first[axis]);
  };
  select_range(2, 0);
  for (Index y = 0; y < plane.count[1]; y += part.count[1]) {
    select_range(1, y);
    for (Index x = 0; x < plane.count[0]; x += part.count[0]) {
      select_range(0, x);
      const AxisResampler::Values found = read(part);
      for (Index row = 0; row < part.count[1]; ++row) {
        std::copy_n(found.begin() + row * part.count[0], part.count[0],
                    values.begin() + (y + row) * plane.count[0] + x);
      }
    }
  }
  return values;
}

// Takes `box` of an array of that shape onto `block`. It reads one plane at a time, because the
// array may be much finer than the grid.
template <class AlongAxis>
AxisResampler::Values axis_by_axis(const BoxReader& read, const Index3& shape, const Block& box,
                                   const std::array<std::optional<AlongAxis>, kAxes>& along,
                                   const Block& block) {
  const auto& [along_x, along_y, along_z] = along;
  AxisResampler::Values planes;
  for (Index z = 0; z < box.count[2]; ++z) {
    AxisResampler::Values plane = read_repeating(read, box.slice(2, z, 1), shape);
    if (along_x) plane = along_x->apply(plane, 1);
    if (along_y) plane = along_y->apply(plane, block.count[0]);
    planes.insert(planes.end(), plane.begin(), plane.end());
  }
  return along_z ? along_z->apply(planes, block.count[0] * block.count[1]) : planes;
}

// The share of a cell by which coordinates in single precision may be off.
constexpr double kRoundingOfCells = 1e-3;

// Whether a stored cell is narrower than the grid's cell in which its middle lies.
bool has_finer_cell(const std::vector<double>& faces, const Grid& grid, int axis) {
  for (std::size_t i = 1; i < faces.size(); ++i) {
    const double middle = (faces[i - 1] + faces[i]) / 2;
    if (middle < grid.lower[axis] || middle > grid.upper[axis]) continue;
    const double cell = std::clamp(std::round(grid.index_of(axis, middle)), 0.0,
                                   static_cast<double>(grid.points[axis] - 1));
    if (faces[i] - faces[i - 1] < (1 - kRoundingOfCells) * grid.width(axis, cell).constant())
      return true;
  }
  return false;
}

}  // namespace

std::vector<double> coordinates_of(const Grid& grid, int axis, Index first, Index count) {
  std::vector<double> all(count);
  for (Index i = 0; i < count; ++i) all[i] = grid.coordinate(axis, first + i);
  return all;
}

AxisResampler::Values resample_block(const BoxReader& read, const Coordinates& stored,
                                     AxisSet periodic, const Grid& grid, const Block& block,
                                     Extension extension) {
  if (stored == Coordinates{}) return read(block);
  std::array<std::optional<AxisResampler>, kAxes> resamplers;
  Index3 shape = grid.points;
  Block box = block;
  for (int axis = 0; axis < kAxes; ++axis) {
    if (stored[axis].empty()) continue;
    shape[axis] = std::ssize(stored[axis]);
    const bool repeats = (periodic & axis_bit(axis)) != 0 && shape[axis] > 1;
    const ExtendedAxis from = repeats ? extended_periodically(stored[axis], grid.lower[axis])
                                      : ExtendedAxis{stored[axis], 0};
    const AxisResampler& along = resamplers[axis].emplace(
        from.points, coordinates_of(grid, axis, block.first[axis], block.count[axis]), extension);
    box.first[axis] = from.first + along.first();
    box.count[axis] = along.count();
  }
  return axis_by_axis(read, shape, box, resamplers, block);
}

AxisResampler::Values resample_series(const BoxReader& read, const Coordinates& stored,
                                      const Series& series, const Grid& grid, const Block& block) {
  if (stored == Coordinates{} || block.points() == 0) return read(block);
  std::array<std::optional<SeriesResampler>, kAxes> resamplers;
  Block box = block;
  for (int axis = 0; axis < kAxes; ++axis) {
    if (stored[axis].empty()) continue;
    const SeriesResampler& along = resamplers[axis].emplace(
        series, axis, coordinates_of(grid, axis, block.first[axis], block.count[axis]));
    box.first[axis] = along.first();
    box.count[axis] = along.count();
  }
  return axis_by_axis(read, series.grid.points, box, resamplers, block);
}

AxisRemapper::Values remap_block(const BoxReader& read, const CellsByAxis& stored, AxisSet periodic,
                                 const Grid& grid, const Block& block, AxisRemapper::Takes takes) {
  if (block.points() == 0) return {};
  std::array<std::optional<AxisRemapper>, kAxes> remappers;
  Index3 shape = grid.points;
  Block box = block;
  for (int axis = 0; axis < kAxes; ++axis) {
    if (stored[axis].points.empty()) continue;
    shape[axis] = std::ssize(stored[axis].points);
    const bool repeats = (periodic & axis_bit(axis)) != 0 && shape[axis] > 1;
    const auto [from, first] =
        repeats ? repeated_cells(stored[axis], grid, axis) : std::pair(stored[axis], Index{0});
    std::vector<double> faces;
    for (Index i = 0; i <= block.count[axis]; ++i)
      faces.push_back(grid.face(axis, block.first[axis] + i));
    const AxisRemapper& along = remappers[axis].emplace(
        from, faces, axis == 0 ? grid.geometry : Geometry::kCartesian, takes);
    box.first[axis] = first + along.first();
    box.count[axis] = along.count();
  }
  return axis_by_axis(read, shape, box, remappers, block);
}

std::complex<double> with_share(double value, double share) {
  return std::isnan(value) || share == 0 ? AxisResampler::kMissing : std::complex(value, share);
}

AxisResampler::Values with_gaps_filled(AxisRemapper::Values means,
                                       const std::function<AxisResampler::Values()>& interpolate) {
  const bool has_gaps = std::ranges::any_of(means, [](auto mean) { return mean.imag() < 1; });
  const AxisResampler::Values at_centres = has_gaps ? interpolate() : AxisResampler::Values();
  for (std::size_t i = 0; i < means.size(); ++i) {
    const double share = means[i].imag();
    const bool is_gap = share == 0 || (share < 1 && std::isnan(at_centres[i].real()));
    means[i] = (is_gap ? at_centres[i] : means[i]).real();
  }
  return means;
}

Grid at_stored_resolution(Grid grid, const CellsByAxis& stored) {
  for (int axis = 0; axis < kAxes; ++axis) {
    const std::vector<double>& all = stored[axis].faces;
    if (all.size() < 3 || !has_finer_cell(all, grid, axis)) continue;
    std::vector<double> faces{grid.lower[axis]};
    for (std::size_t i = 0; i < all.size(); ++i) {
      const double sliver = kRoundingOfCells * std::fabs(all[i] - all[i == 0 ? 1 : i - 1]);
      if (all[i] > grid.lower[axis] + sliver && all[i] < grid.upper[axis] - sliver)
        faces.push_back(all[i]);
    }
    faces.push_back(grid.upper[axis]);
    grid.points[axis] = std::ssize(faces) - 1;
    grid.grading[axis] = {};
    const double rounding = kRoundingOfCells * grid.spacing(axis);
    for (Index i = 1; i < grid.points[axis] && !grid.grading[axis]; ++i) {
      if (std::fabs(faces[i] - grid.face(axis, i)) > rounding) grid.grading[axis] = Grading(faces);
    }
  }
  return grid;
}

}  // namespace quench::io

#include "io/resample/block_resampling.hpp"

#include <algorithm>
#include <optional>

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

}  // namespace

std::vector<double> coordinates_of(const Grid& grid, int axis, Index first, Index count) {
  std::vector<double> all(count);
  for (Index i = 0; i < count; ++i) all[i] = grid.coordinate(axis, first + i);
  return all;
}

// Reads one plane of the array at a time, because the array may be much finer than the grid.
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
  AxisResampler::Values planes;
  for (Index z = 0; z < box.count[2]; ++z) {
    AxisResampler::Values plane = read_repeating(read, box.slice(2, z, 1), shape);
    if (resamplers[0]) plane = resamplers[0]->apply(plane, 1);
    if (resamplers[1]) plane = resamplers[1]->apply(plane, block.count[0]);
    planes.insert(planes.end(), plane.begin(), plane.end());
  }
  return resamplers[2] ? resamplers[2]->apply(planes, block.count[0] * block.count[1]) : planes;
}

}  // namespace quench::io

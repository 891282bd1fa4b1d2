// Reads [grid], and the grid of a stage.
#include <fmt/format.h>

#include "io/deck/sections.hpp"

namespace quench::io {
namespace {

constexpr double kMaxPoints = 0x1p40;

}  // namespace

void refuse_missing_axis(const Entry& entry, int dimensions) {
  entry.fail(fmt::format("grid.points makes the grid {}D, so it has no such axis", dimensions));
}

int read_dimensions(const Entry& grid) {
  grid.allow_only({"points", "x", "y", "z"});
  const Entry points = grid.require("points");
  const std::size_t count = points.items().size();
  if (count < 1 || count > kAxes) points.fail("expected 1, 2 or 3 counts, for x, y and z");
  return static_cast<int>(count);
}

Grid read_grid(const Entry& grid, const Scope& scope) {
  const int dimensions = read_dimensions(grid);
  for (int axis = 0; axis < dimensions; ++axis) static_cast<void>(grid.require(kAxisNames[axis]));
  return read_grid(grid, scope, {.dimensions = dimensions});
}

Grid read_grid(const Entry& grid, const Scope& scope, Grid result) {
  grid.allow_only({"points", "x", "y", "z"});
  const std::optional<Entry> points = grid.find("points");
  if (points && std::ssize(points->items()) != result.dimensions)
    points->fail(
        fmt::format("expected one count for each axis of the {}D grid", result.dimensions));
  double total = 1;
  for (int axis = 0; axis < result.dimensions; ++axis) {
    if (points) result.points[axis] = scope.whole(points->items()[axis], 1, kMaxPointsOnAxis);
    total *= static_cast<double>(result.points[axis]);
    if (!grid.find(kAxisNames[axis])) continue;
    const Entry extent = grid.require(kAxisNames[axis]);
    const std::vector<Entry> faces = extent.items();
    if (faces.size() != 2)
      extent.fail("expected the box's two faces, as [lower, upper]; the decimal mark is '.'");
    result.lower[axis] = scope.number(faces[0]);
    result.upper[axis] = scope.number(faces[1]);
    if (result.length(axis) <= 0)
      extent.fail("the lower face must come first, and differ from the upper");
    if (!std::isnormal(result.cell_volume()))
      extent.fail("the cells are too large or too small to represent");
  }
  for (int axis = result.dimensions; axis < kAxes; ++axis) {
    if (const auto extent = grid.find(kAxisNames[axis]))
      refuse_missing_axis(*extent, result.dimensions);
  }
  if (total > kMaxPoints) {
    grid.require("points").fail(
        fmt::format("{:.3g} points would not fit in memory; the limit is 2^40", total));
  }
  return result;
}

}  // namespace quench::io

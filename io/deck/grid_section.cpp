#include <fmt/core.h>

#include <cmath>

#include "io/deck/sections.hpp"

namespace quench::io {
namespace {

constexpr Index kMaxPointsOnAxis = Index{1} << 26;
constexpr double kMaxPoints = 0x1p40;

void refuse_missing_axis(const Entry& entry, int dimensions) {
  entry.fail(fmt::format("grid.points makes the grid {}D, so it has no such axis", dimensions));
}

}  // namespace

int read_dimensions(const Entry& grid) {
  grid.allow_only({"points", "x", "y", "z"});
  const Entry points = grid.require("points");
  const std::size_t count = points.items().size();
  if (count < 1 || count > kAxes) points.fail("expected 1, 2 or 3 counts, for x, y and z");
  return static_cast<int>(count);
}

Grid read_grid(const Entry& grid, const Scope& scope) {
  Grid result;
  result.dimensions = read_dimensions(grid);
  const Entry points = grid.require("points");
  double total = 1;
  for (int axis = 0; axis < result.dimensions; ++axis) {
    result.points[axis] = scope.whole(points.items()[axis], 1, kMaxPointsOnAxis);
    total *= static_cast<double>(result.points[axis]);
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
    points.fail(fmt::format("{:.3g} points would not fit in memory; the limit is 2^40", total));
  }
  return result;
}

void read_boundaries(const Entry& table, const Grid& grid, Boundaries& boundaries) {
  table.allow_only({"x", "y", "z", "x_min", "x_max", "y_min", "y_max", "z_min", "z_max"});
  for (int axis = 0; axis < kAxes; ++axis) {
    const std::string name = kAxisNames[axis];
    const auto read = [&](const std::string& key, Boundary otherwise) {
      const std::optional<Entry> entry = table.find(key);
      if (!entry) return otherwise;
      if (axis >= grid.dimensions) refuse_missing_axis(*entry, grid.dimensions);
      return static_cast<Boundary>(entry->choice({"periodic", "wall"}));
    };
    const Boundary both = read(name, boundaries[axis]);
    boundaries[axis] = read(name + "_min", both);
    if (read(name + "_max", both) != boundaries[axis]) {
      table.require(name + (boundaries[axis] != both ? "_min" : "_max"))
          .fail("one end of an axis cannot be a wall while the other is periodic");
    }
  }
}

}  // namespace quench::io

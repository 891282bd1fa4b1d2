// Reads [grid], and the grid of a stage.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/deck/sections.hpp"

namespace quench::io {
namespace {

constexpr double kMaxPoints = 0x1p40;
// Every rank holds the faces of a graded axis, and setup.json lists them.
constexpr Index kMaxGradedCells = Index{1} << 18;

// The cells between two of the faces that a graded axis lists.
struct Segment {
  double lower;
  double upper;
  Index cells;
  double growth;

  [[nodiscard]] double mean_width() const { return (upper - lower) / static_cast<double>(cells); }
  [[nodiscard]] bool is_even() const { return growth == 1 || cells == 1; }
  [[nodiscard]] double face(Index index) const {
    const auto i = static_cast<double>(index);
    const auto n = static_cast<double>(cells);
    const double rate = std::log(growth);
    return std::lerp(lower, upper, is_even() ? i / n : std::expm1(i * rate) / std::expm1(n * rate));
  }
};

void allow_grid_keys(const Entry& grid) { grid.allow_only({"points", "x", "y", "z", "geometry"}); }

Geometry geometry_in(const Entry& grid, Geometry otherwise) {
  return static_cast<Geometry>(
      grid.get("geometry", kGeometryNames.at(static_cast<std::size_t>(otherwise)))
          .choice({kGeometryNames.begin(), kGeometryNames.end()}));
}

std::vector<Segment> read_segments(const Entry& axis, const Scope& scope) {
  axis.allow_only({"faces", "cells", "growth"});
  const std::vector<Entry> faces = axis.require("faces").items();
  if (faces.size() < 2) axis.require("faces").fail("expected a list of at least two faces");
  const auto one_for_each = [count = faces.size() - 1](const Entry& list, const char* what) {
    std::vector<Entry> items = list.items();
    if (items.size() == count) return items;
    list.fail(fmt::format("expected {} for each interval between the faces: {}, not {}", what,
                          count, items.size()));
  };
  const std::vector<Entry> cells = one_for_each(axis.require("cells"), "one count");
  const Entry growth = axis.get("growth", 1);
  const std::vector<Entry> factors = growth.node().is_array()
                                         ? one_for_each(growth, "one number, or one")
                                         : std::vector(cells.size(), growth);
  std::vector<Segment> segments;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const Segment& added = segments.emplace_back(
        Segment{scope.number(faces[i]), scope.number(faces[i + 1]),
                scope.whole(cells[i], 1, kMaxPointsOnAxis), scope.positive(factors[i])});
    if (added.upper <= added.lower) {
      faces[i + 1].fail(
          fmt::format("the faces must rise, but {} follows {}", added.upper, added.lower));
    }
  }
  return segments;
}

bool has_equal_cells(const std::vector<Segment>& segments) {
  constexpr double kRounding = 1e-13;
  const double first = segments.front().mean_width();
  return std::ranges::all_of(segments, [&](const Segment& segment) {
    return segment.is_even() && std::fabs(segment.mean_width() - first) <= kRounding * first;
  });
}

std::vector<double> faces_of_cells(const Entry& axis, const std::vector<Segment>& segments) {
  // A narrower cell's width would keep fewer than four digits.
  constexpr double kNarrowest = 1e-12;
  const double reach =
      std::max(std::fabs(segments.front().lower), std::fabs(segments.back().upper));
  std::vector<double> faces{segments.front().lower};
  for (const Segment& segment : segments) {
    for (Index i = 1; i <= segment.cells; ++i) {
      const double face = segment.face(i);
      if (!(face - faces.back() > kNarrowest * reach)) {
        axis.fail(fmt::format(
            "a cell between {} and {} would be too narrow to represent; use fewer cells{}",
            segment.lower, segment.upper,
            segment.is_even()
                ? ""
                : ", or a growth nearer to 1: it is the ratio of neighbouring cells"));
      }
      faces.push_back(face);
    }
  }
  return faces;
}

void read_graded_axis(const Entry& entry, const Scope& scope, int axis, Grid& grid) {
  const std::vector<Segment> segments = read_segments(entry, scope);
  grid.lower[axis] = segments.front().lower;
  grid.upper[axis] = segments.back().upper;
  grid.points[axis] = 0;
  for (const Segment& segment : segments) grid.points[axis] += segment.cells;
  const bool is_plain = has_equal_cells(segments);
  if (const Index most = is_plain ? kMaxPointsOnAxis : kMaxGradedCells; grid.points[axis] > most) {
    entry.require("cells").fail(fmt::format("{} axis may have at most {} cells, not {}",
                                            is_plain ? "an" : "a graded", most, grid.points[axis]));
  }
  grid.grading[axis] = is_plain ? Grading() : Grading(faces_of_cells(entry, segments));
}

void read_plain_axis(const Entry& entry, const Scope& scope, int axis, Grid& grid) {
  const std::vector<Entry> faces = entry.items();
  if (faces.size() != 2)
    entry.fail("expected the box's two faces, as [lower, upper]; the decimal mark is '.'");
  grid.lower[axis] = scope.number(faces[0]);
  grid.upper[axis] = scope.number(faces[1]);
  grid.grading[axis] = {};
  if (grid.length(axis) <= 0)
    entry.fail("the lower face must come first, and differ from the upper");
}

void read_grid_axis(const Entry& section, const Scope& scope, int axis, Grid& grid) {
  const std::optional<Entry> entry = section.find(kAxisNames[axis]);
  const bool gives_cells = entry && entry->node().is_table();
  if (entry) (gives_cells ? read_graded_axis : read_plain_axis)(*entry, scope, axis, grid);
  if (const auto points = section.find("points")) {
    const Entry item = points->items()[axis];
    const Index count = scope.whole(item, 1, kMaxPointsOnAxis);
    if ((gives_cells || grid.grading[axis]) && count != grid.points[axis]) {
      item.fail(fmt::format("this is {}, but the `cells` of {} add up to {}; {}", count,
                            kAxisNames[axis], grid.points[axis],
                            gives_cells ? "make the two agree"
                                        : "to change a graded axis, give it again in this stage"));
    }
    grid.points[axis] = count;
  }
  if (!entry) return;
  if (!std::isnormal(grid.cell_volume()))
    entry->fail("the cells are too large or too small to represent");
  if (axis == 0 && grid.geometry != Geometry::kCartesian && grid.lower[0] < 0) {
    entry->fail(
        fmt::format("x is the radius in this geometry, so it cannot begin at {}; "
                    "a solid body begins at 0",
                    grid.lower[0]));
  }
}

}  // namespace

void refuse_missing_axis(const Entry& entry, int dimensions) {
  entry.fail(fmt::format("grid.points makes the grid {}D, so it has no such axis", dimensions));
}

int read_dimensions(const Entry& grid) {
  allow_grid_keys(grid);
  if (const auto points = grid.find("points")) {
    const std::size_t count = points->items().size();
    if (count < 1 || count > kAxes) points->fail("expected 1, 2 or 3 counts, for x, y and z");
    return static_cast<int>(count);
  }
  const int dimensions = grid.find("z") ? 3 : 1 + static_cast<int>(grid.find("y").has_value());
  for (int axis = 0; axis < dimensions; ++axis) {
    const std::optional<Entry> entry = grid.find(kAxisNames[axis]);
    if (!entry || !entry->node().is_table())
      grid.fail(fmt::format("'points' is missing, and {} gives no `cells`", kAxisNames[axis]));
  }
  return dimensions;
}

Geometry read_geometry(const Entry& grid) {
  const Geometry geometry = geometry_in(grid, Geometry::kCartesian);
  const int dimensions = read_dimensions(grid);
  if (geometry == Geometry::kCylindrical && dimensions > 2) {
    grid.require("geometry")
        .fail("a cylindrical grid is 1D or 2D, with the radius along x and the axis along y");
  }
  if (geometry == Geometry::kSpherical && dimensions > 1)
    grid.require("geometry").fail("a spherical grid is 1D, with the radius along x");
  return geometry;
}

Grid read_grid(const Entry& grid, const Scope& scope) {
  const int dimensions = read_dimensions(grid);
  for (int axis = 0; axis < dimensions; ++axis) static_cast<void>(grid.require(kAxisNames[axis]));
  return read_grid(grid, scope, {.dimensions = dimensions, .geometry = read_geometry(grid)});
}

Grid read_grid(const Entry& grid, const Scope& scope, Grid result) {
  allow_grid_keys(grid);
  // Asking for the key records its default, and [grid] must have only read_geometry's.
  if (grid.key() != "grid" && geometry_in(grid, result.geometry) != result.geometry)
    grid.require("geometry").fail("a stage cannot change the geometry, which [grid] sets");
  const std::optional<Entry> points = grid.find("points");
  if (points && std::ssize(points->items()) != result.dimensions)
    points->fail(
        fmt::format("expected one count for each axis of the {}D grid", result.dimensions));
  double total = 1;
  for (int axis = 0; axis < result.dimensions; ++axis) {
    read_grid_axis(grid, scope, axis, result);
    total *= static_cast<double>(result.points[axis]);
  }
  for (int axis = result.dimensions; axis < kAxes; ++axis) {
    if (const auto extent = grid.find(kAxisNames[axis]))
      refuse_missing_axis(*extent, result.dimensions);
  }
  if (total > kMaxPoints) {
    points.value_or(grid).fail(
        fmt::format("{:.3g} points would not fit in memory; the limit is 2^40", total));
  }
  return result;
}

}  // namespace quench::io

// The points that an output file holds: every `stride`-th point of the grid, starting at the first.
#pragma once

#include "solvers/mesh/grid.hpp"

namespace quench::io {

// Added to an axis's name, it names the faces of its cells. No field can have such a name.
constexpr const char* kFacesSuffix = ".faces";

struct OutputGrid {
  Grid grid;
  Index stride = 1;
  // The axes that a view has sliced or summed. `grid` has one point along each.
  AxisSet dropped = 0;

  [[nodiscard]] AxisSet axes() const { return first_axes(grid.dimensions) & ~dropped; }
  [[nodiscard]] Index3 points() const {
    return {ceil_div(grid.points[0], stride), ceil_div(grid.points[1], stride),
            ceil_div(grid.points[2], stride)};
  }
  [[nodiscard]] double coordinate(int axis, Index index) const {
    return grid.coordinate(axis, index * stride);
  }
  [[nodiscard]] std::vector<double> coordinates(int axis) const;
  // The bounds of the points along a graded axis, from one end of the box to the other. They are
  // the cells' faces, or with a stride the midpoints between the points.
  [[nodiscard]] std::vector<double> faces(int axis) const;
  [[nodiscard]] const char* geometry_name() const {
    return kGeometryNames.at(static_cast<std::size_t>(grid.geometry));
  }
  // The origin and the spacing place the points along the axes that are not graded.
  [[nodiscard]] std::array<double, kAxes> origin() const {
    return {coordinate(0, 0), coordinate(1, 0), coordinate(2, 0)};
  }
  [[nodiscard]] std::array<double, kAxes> spacing() const {
    const auto steps = static_cast<double>(stride);
    return {steps * grid.spacing(0), steps * grid.spacing(1), steps * grid.spacing(2)};
  }

  // The output grid's index of the first point of `piece`, which is a strided block of the full
  // grid.
  [[nodiscard]] Index3 first_index_of(const Block& piece) const {
    return {piece.first[0] / stride, piece.first[1] / stride, piece.first[2] / stride};
  }
  // The strided block of the full grid that corresponds to a box of the output grid.
  [[nodiscard]] Block piece_at(const Block& box) const {
    return {{box.first[0] * stride, box.first[1] * stride, box.first[2] * stride},
            box.count,
            {stride, stride, stride}};
  }
};

}  // namespace quench::io

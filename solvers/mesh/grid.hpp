// A rectilinear grid of cell centres, and the kinds of boundary that its box can have.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "kernels/formula/value.hpp"
#include "kernels/operations.hpp"

namespace quench {

constexpr std::array<const char*, kAxes> kAxisNames{"x", "y", "z"};

constexpr Index kMaxPointsOnAxis = Index{1} << 26;

// The box's faces are numbered 2 axis + side.
constexpr int kBoxFaces = 2 * kAxes;

// The members of the set, from x to z.
inline std::vector<int> axes_in(AxisSet set) {
  std::vector<int> axes{0, 1, 2};
  std::erase_if(axes, [set](int axis) { return !(set & axis_bit(axis)); });
  return axes;
}

// Calls visit(cell) for each cell of the block, x fastest.
template <class Visit>
void for_each_cell(const Block& block, const Visit& visit) {
  for (Index z = block.first[2]; z < block.first[2] + block.count[2]; ++z) {
    for (Index y = block.first[1]; y < block.first[1] + block.count[1]; ++y) {
      for (Index x = block.first[0]; x < block.first[0] + block.count[0]; ++x)
        visit(Index3{x, y, z});
    }
  }
}

// A wall is any face that is not periodic; the equation says what happens there.
enum class Boundary : std::uint8_t { kPeriodic, kWall };
using Boundaries = std::array<Boundary, kAxes>;

constexpr AxisSet periodic_axes(const Boundaries& boundaries) {
  AxisSet axes = 0;
  for (int axis = 0; axis < kAxes; ++axis) {
    if (boundaries[axis] == Boundary::kPeriodic) axes |= axis_bit(axis);
  }
  return axes;
}

constexpr Basis basis_of(Boundary boundary) {
  return boundary == Boundary::kWall ? Basis::kSine : Basis::kFourier;
}

// In the curvilinear geometries x is the radius.
enum class Geometry : std::uint8_t { kCartesian, kCylindrical, kSpherical };
constexpr std::array<const char*, 3> kGeometryNames{"cartesian", "cylindrical", "spherical"};

// The positions of the cells' faces along a graded axis. An axis of equal cells has none.
class Grading {
 public:
  Grading() = default;
  // The faces must rise, and include both ends of the axis.
  explicit Grading(std::vector<double> faces);

  explicit operator bool() const { return table_ != nullptr; }
  bool operator==(const Grading& other) const;

  [[nodiscard]] const std::vector<double>& faces() const { return table_->values; }
  // The lower face of a cell. Beyond the ends, cells are as wide as the last one.
  [[nodiscard]] Expr face(const Expr& index) const;

 private:
  std::shared_ptr<const formula::LookupTable> table_;
};

// Points are cell centres. Axes beyond `dimensions` have one point and unit length. Only heat may
// have graded axes or a curvilinear geometry.
struct Grid {
  int dimensions = 1;
  Index3 points{1, 1, 1};
  std::array<double, kAxes> lower{-0.5, -0.5, -0.5};
  std::array<double, kAxes> upper{0.5, 0.5, 0.5};
  std::array<Grading, kAxes> grading{};
  Geometry geometry = Geometry::kCartesian;

  bool operator==(const Grid&) const = default;

  [[nodiscard]] bool is_graded() const { return grading[0] || grading[1] || grading[2]; }
  // Whether all cells have the same shape and volume.
  [[nodiscard]] bool is_uniform() const { return geometry == Geometry::kCartesian && !is_graded(); }

  [[nodiscard]] Block whole() const { return {.count = points}; }
  [[nodiscard]] double length(int axis) const { return upper[axis] - lower[axis]; }
  // The mean width of the cells.
  [[nodiscard]] double spacing(int axis) const {
    return length(axis) / static_cast<double>(points[axis]);
  }
  // The unit of relative_volume(), and on a uniform grid the volume of each cell.
  [[nodiscard]] double cell_volume() const { return spacing(0) * spacing(1) * spacing(2); }
  // The axes with more than one point.
  [[nodiscard]] AxisSet long_axes() const {
    AxisSet axes = 0;
    for (int axis = 0; axis < kAxes; ++axis) axes |= points[axis] > 1 ? axis_bit(axis) : 0;
    return axes;
  }

  // A point's coordinate. It is measured from the middle, so that a box about 0 is exactly
  // symmetric.
  [[nodiscard]] Expr coordinate(int axis, const Expr& index) const;
  [[nodiscard]] double coordinate(int axis, Index index) const {
    return coordinate(axis, Expr(static_cast<double>(index))).constant();
  }

  // The position of a cell's lower face.
  [[nodiscard]] Expr face(int axis, const Expr& index) const;
  [[nodiscard]] double face(int axis, Index index) const {
    return face(axis, Expr(static_cast<double>(index))).constant();
  }
  [[nodiscard]] Expr width(int axis, const Expr& index) const;
  // The factor by which the geometry enlarges areas and volumes at the radius x: 1, 2 pi x or
  // 4 pi x^2.
  [[nodiscard]] Expr metric(const Expr& x) const;
  // A cell's extent along an axis, weighted by the metric along x, over spacing(axis).
  [[nodiscard]] Expr relative_measure(int axis, const Expr& index) const;
  // The volume of the point's cell over cell_volume(): the product of its relative measures.
  [[nodiscard]] Expr relative_volume() const;

  // The index at a coordinate, which need not be a whole number. It is linear between centres, and
  // from the outermost centres to the faces of the box.
  [[nodiscard]] double index_of(int axis, double position) const;

  // The point's index, repeating beyond the seam of a periodic axis.
  [[nodiscard]] Expr wrapped_index(int axis, AxisSet periodic) const;

  // The signed Fourier mode number of the index along an axis, which is how many waves fit the box.
  // `shift` moves it by a fraction of the distance between modes.
  [[nodiscard]] Expr waves(int axis, double shift = 0) const;

  // Replaces coordinates by formulas of the point's index.
  [[nodiscard]] Rewriter locator() const;

  // A point for messages, as in "x = 1.5, y = -2".
  [[nodiscard]] std::string describe_point(const Index3& point) const;
  // The shape for messages, as in "256 x 128".
  [[nodiscard]] std::string describe_shape() const;
};

}  // namespace quench

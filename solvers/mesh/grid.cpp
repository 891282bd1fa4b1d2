#include "solvers/mesh/grid.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <numbers>
#include <span>

namespace quench {

Grading::Grading(std::vector<double> faces) {
  const Index3 shape{std::ssize(faces), 1, 1};
  table_ = std::make_shared<formula::LookupTable>(formula::LookupTable{shape, std::move(faces)});
}

bool Grading::operator==(const Grading& other) const {
  return table_ == other.table_ || (*this && other && faces() == other.faces());
}

Expr Grading::face(const Expr& index) const {
  const std::vector<double>& all = faces();
  const auto last = static_cast<double>(all.size() - 1);
  return Expr::lookup(table_, clamp(index, 0, last)) + min(index, 0) * (all[1] - all[0]) +
         max(index - last, 0) * (all.back() - all[all.size() - 2]);
}

Expr Grid::face(int axis, const Expr& index) const {
  return grading[axis] ? grading[axis].face(index) : coordinate(axis, index - 0.5);
}

Expr Grid::width(int axis, const Expr& index) const {
  return grading[axis] ? face(axis, index + 1) - face(axis, index) : spacing(axis);
}

Expr Grid::metric(const Expr& x) const {
  if (geometry == Geometry::kCartesian) return 1;
  return 2 * std::numbers::pi * (geometry == Geometry::kCylindrical ? abs(Value(x)) : 2 * x * x);
}

Expr Grid::relative_measure(int axis, const Expr& index) const {
  const Expr own = width(axis, index);
  if (axis > 0) return own / spacing(axis);
  // The mean of x^2 over a cell exceeds the square of its centre by a twelfth of its squared width.
  const Expr excess = geometry == Geometry::kSpherical ? metric(own) / 12 : 0;
  return own / spacing(axis) * (metric(coordinate(axis, index)) + excess);
}

Expr Grid::relative_volume() const {
  Expr volume = 1;
  for (int axis = 0; axis < kAxes; ++axis)
    volume = volume * relative_measure(axis, Expr::index(axis));
  return volume;
}

double Grid::index_of(int axis, double position) const {
  if (!grading[axis]) return (position - lower[axis]) / spacing(axis) - 0.5;
  const std::vector<double>& faces = grading[axis].faces();
  const Index cell = std::clamp<Index>(
      std::ranges::upper_bound(faces, position) - faces.begin() - 1, 0, points[axis] - 1);
  const double centre = coordinate(axis, cell);
  const double next = coordinate(axis, position < centre ? cell - 1 : cell + 1);
  return static_cast<double>(cell) + (position - centre) / std::fabs(next - centre);
}

Expr Grid::coordinate(int axis, const Expr& index) const {
  if (grading[axis]) return (face(axis, index) + face(axis, index + 1)) / 2;
  const double middle_index = static_cast<double>(points[axis] - 1) / 2;
  return (index - middle_index) * spacing(axis) + (lower[axis] + upper[axis]) / 2;
}

Expr Grid::wrapped_index(int axis, AxisSet periodic) const {
  if (points[axis] == 1) return 0;
  const auto n = static_cast<double>(points[axis]);
  Expr index = Expr::index(axis);
  if (!(periodic & axis_bit(axis))) return index;
  return index - n * Expr::apply(Op::kFloor, (index + 0.5) * (1 / n));
}

Expr Grid::waves(int axis, double shift) const {
  const auto n = static_cast<double>(points[axis]);
  const Expr mode = Expr::index(axis) + shift;
  return select(less(mode, n / 2), mode, mode - n);
}

Rewriter Grid::locator() const {
  return Rewriter([grid = *this](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kCoordinate) return std::nullopt;
    const int axis = static_cast<int>(node.leaf().id);
    return grid.coordinate(axis, Expr::index(axis));
  });
}

std::string Grid::describe_point(const Index3& point) const {
  std::string text;
  for (int axis = 0; axis < dimensions; ++axis) {
    text += fmt::format("{}{} = {:g}", axis > 0 ? ", " : "", kAxisNames[axis],
                        coordinate(axis, point[axis]));
  }
  return text;
}

std::string Grid::describe_shape() const {
  return fmt::format("{}", fmt::join(std::span(points).first(dimensions), " x "));
}

}  // namespace quench

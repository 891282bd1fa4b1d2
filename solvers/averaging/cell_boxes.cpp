#include "solvers/averaging/cell_boxes.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace quench {

double dot(const Point& a, const Point& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

Point cross_product(const Point& a, const Point& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

double distance_between(const Point& a, const Point& b) {
  return std::hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]);
}

Point centre_of(const Box& box) {
  Point centre{};
  for (int axis = 0; axis < kAxes; ++axis) centre[axis] = (box[axis].lower + box[axis].upper) / 2;
  return centre;
}

Point between(const Point& from, const Point& to, double fraction) {
  Point point{};
  for (int axis = 0; axis < kAxes; ++axis)
    point[axis] = from[axis] + fraction * (to[axis] - from[axis]);
  return point;
}

bool overlap(const Box& a, const Box& b) {
  return std::ranges::equal(a, b, [](Interval one, Interval other) {
    return one.lower <= other.upper && other.lower <= one.upper;
  });
}

Box box_around(const Point& a, const Point& b) {
  Box box{};
  for (int axis = 0; axis < kAxes; ++axis)
    box[axis] = {std::min(a[axis], b[axis]), std::max(a[axis], b[axis])};
  return box;
}

std::array<Box, 2> halves_of(const Box& box, int axis) {
  std::array halves{box, box};
  halves[0][axis].upper = halves[1][axis].lower = (box[axis].lower + box[axis].upper) / 2;
  return halves;
}

std::vector<Box> subdivided(const Box& box, AxisSet axes, int count) {
  std::vector<Box> parts{box};
  for (int axis = 0; axis < kAxes; ++axis) {
    if (!(axes & axis_bit(axis)) || box[axis].is_point()) continue;
    std::vector<Box> finer;
    finer.reserve(parts.size() * count);
    const double width = box[axis].width() / count;
    for (Box part : parts) {
      for (int i = 0; i < count; ++i) {
        part[axis] = {box[axis].lower + i * width, box[axis].lower + (i + 1) * width};
        finer.push_back(part);
      }
    }
    parts = std::move(finer);
  }
  return parts;
}

std::array<Block, 2> halves_of(const Block& block) {
  const auto axis = static_cast<int>(std::ranges::max_element(block.count) - block.count.begin());
  const Index half = block.count[axis] / 2;
  return {block.slice(axis, 0, half), block.slice(axis, half, block.count[axis] - half)};
}

Block widened(Block block, AxisSet axes, Index margin) {
  for (int axis = 0; axis < kAxes; ++axis) {
    if (axes & axis_bit(axis)) block = block.slice(axis, -margin, block.count[axis] + 2 * margin);
  }
  return block;
}

Block CellBoxes::spanning(AxisSet axes) const {
  Block block = grid_.whole();
  for (int axis = 0; axis < kAxes; ++axis) {
    if (!(axes & axis_bit(axis))) block.count[axis] = 1;
  }
  return block;
}

double CellBoxes::face(int axis, Index index) const {
  index = std::clamp(index, Index{0}, grid_.points[axis]);
  if (grid_.grading[axis]) return grid_.grading[axis].faces()[index];
  return grid_.lower[axis] + static_cast<double>(index) * grid_.spacing(axis);
}

Box CellBoxes::box_of(const Block& block) const {
  Box box{};
  for (int axis = 0; axis < kAxes; ++axis)
    box[axis] = {face(axis, block.first[axis]), face(axis, block.first[axis] + block.count[axis])};
  return box;
}

std::optional<Index3> CellBoxes::wrapped(Index3 cell) const {
  for (int axis = 0; axis < kAxes; ++axis) {
    const Index count = grid_.points[axis];
    if (cell[axis] >= 0 && cell[axis] < count) continue;
    if (!(periodic_ & axis_bit(axis))) return std::nullopt;
    cell[axis] = (cell[axis] % count + count) % count;
  }
  return cell;
}

bool CellBoxes::meets_seam(const Block& block, AxisSet axes) const {
  for (int axis = 0; axis < kAxes; ++axis) {
    if (!(axes & periodic_ & axis_bit(axis))) continue;
    if (block.first[axis] <= 0 || block.first[axis] + block.count[axis] >= grid_.points[axis])
      return true;
  }
  return false;
}

double CellBoxes::measure(const Box& box) const {
  double product = 1;
  for (const Interval& side : box) product *= side.is_point() ? 1 : side.width();
  const auto [inner, outer] = box[0];
  if (grid_.geometry == Geometry::kCartesian) return product;
  if (grid_.geometry == Geometry::kCylindrical) return product * std::numbers::pi * (inner + outer);
  return product * 4 * std::numbers::pi * (inner * inner + inner * outer + outer * outer) / 3;
}

}  // namespace quench

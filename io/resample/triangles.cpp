#include "io/resample/triangles.hpp"

#include <algorithm>
#include <cmath>

namespace quench::io {
namespace {

Position displacement(const Position& from, const Position& to) {
  return {to[0] - from[0], to[1] - from[1], to[2] - from[2]};
}

double dot_product(const Position& a, const Position& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

Position cross_product(const Position& a, const Position& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

// The nearest point is the foot of the perpendicular, or else lies on an edge that the foot is
// beyond.
double squared_distance(const Position& point, const Triangle& triangle) {
  const Position normal =
      cross_product(displacement(triangle[0], triangle[1]), displacement(triangle[0], triangle[2]));
  double to_edges = Interval::all().upper;
  for (int i = 0; i < 3; ++i) {
    const Position edge = displacement(triangle[i], triangle[(i + 1) % 3]);
    const Position offset = displacement(triangle[i], point);
    if (dot_product(cross_product(edge, offset), normal) > 0) continue;
    const double along = dot_product(offset, edge);
    const double share = along > 0 ? std::min(along / dot_product(edge, edge), 1.0) : 0;
    const Position gap = displacement({share * edge[0], share * edge[1], share * edge[2]}, offset);
    to_edges = std::min(to_edges, dot_product(gap, gap));
  }
  if (std::isfinite(to_edges)) return to_edges;
  const double height = dot_product(displacement(triangle[0], point), normal);
  return height * height / dot_product(normal, normal);
}

double squared_distance(const Position& point, const Extent& box) {
  double sum = 0;
  for (int axis = 0; axis < kAxes; ++axis) {
    const double gap =
        point[axis] - std::clamp(point[axis], box.along[axis].lower, box.along[axis].upper);
    sum += gap * gap;
  }
  return sum;
}

}  // namespace

void Extent::include(const Triangle& triangle) {
  for (const Position& corner : triangle) {
    for (int axis = 0; axis < kAxes; ++axis) along[axis].include(corner[axis]);
  }
}

Extent extent_of(std::span<const Triangle> triangles) {
  Extent extent;
  for (const Triangle& triangle : triangles) extent.include(triangle);
  return extent;
}

// Each node is halved along the axis on which its triangles' centres spread most.
TriangleTree::TriangleTree(std::vector<Triangle> triangles) : triangles_(std::move(triangles)) {
  constexpr std::size_t kMostInLeaf = 4;
  if (triangles_.empty()) return;
  const auto centre = [](const Triangle& triangle, std::ptrdiff_t axis) {
    return triangle[0][axis] + triangle[1][axis] + triangle[2][axis];
  };
  nodes_.push_back({{}, 0, triangles_.size()});
  for (std::size_t node = 0; node < nodes_.size(); ++node) {
    const std::size_t begin = nodes_[node].begin;
    const std::size_t end = nodes_[node].end;
    const std::span<Triangle> own = std::span(triangles_).subspan(begin, end - begin);
    nodes_[node].extent = extent_of(own);
    if (own.size() <= kMostInLeaf) continue;
    Extent centres;
    for (const Triangle& triangle : own) {
      for (int axis = 0; axis < kAxes; ++axis) centres.along[axis].include(centre(triangle, axis));
    }
    const auto axis =
        std::ranges::max_element(centres.along, {}, &Interval::width) - centres.along.begin();
    std::ranges::nth_element(own, own.begin() + std::ssize(own) / 2, {},
                             [&](const Triangle& triangle) { return centre(triangle, axis); });
    nodes_[node].children = nodes_.size();
    nodes_.push_back({{}, begin, begin + own.size() / 2});
    nodes_.push_back({{}, begin + own.size() / 2, end});
  }
}

double TriangleTree::distance(const Position& point, double most) const {
  constexpr std::size_t kMostLevels = 64;
  if (nodes_.empty()) return most;
  const auto reach = [&](std::size_t node) {
    return std::pair(squared_distance(point, nodes_[node].extent), node);
  };
  double nearest = most * most;
  std::array<std::pair<double, std::size_t>, kMostLevels> pending{reach(0)};
  for (std::size_t count = 1; count > 0;) {
    const auto [least, number] = pending[--count];
    if (least >= nearest) continue;
    const Node& node = nodes_[number];
    if (node.children == 0) {
      for (std::size_t i = node.begin; i < node.end; ++i)
        nearest = std::min(nearest, squared_distance(point, triangles_[i]));
      continue;
    }
    const std::array children{reach(node.children), reach(node.children + 1)};
    pending[count++] = std::max(children[0], children[1]);
    pending[count++] = std::min(children[0], children[1]);
  }
  return nearest < most * most ? std::sqrt(nearest) : most;
}

}  // namespace quench::io

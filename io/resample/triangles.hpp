// Triangles in space, and the distance from a point to the nearest of them.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "kernels/base/block.hpp"
#include "kernels/formula/interval.hpp"

namespace quench::io {

using Position = std::array<double, kAxes>;
using Triangle = std::array<Position, 3>;

// The smallest box around some triangles.
struct Extent {
  std::array<Interval, kAxes> along{Interval::none(), Interval::none(), Interval::none()};

  void include(const Triangle& triangle);
};

Extent extent_of(std::span<const Triangle> triangles);

// A bounding volume hierarchy.
class TriangleTree {
 public:
  explicit TriangleTree(std::vector<Triangle> triangles);

  // The distance to the nearest triangle, or `most` if that is less.
  [[nodiscard]] double distance(const Position& point, double most) const;

 private:
  struct Node {
    Extent extent;
    std::size_t begin;  // its triangles
    std::size_t end;
    std::size_t children = 0;  // the first of two nodes, or 0 in a leaf
  };

  std::vector<Triangle> triangles_;
  std::vector<Node> nodes_;
};

}  // namespace quench::io

// The conditions that fields obey at the faces of the box, as finite differences see them.
#pragma once

#include <array>
#include <vector>

#include "kernels/formula/value.hpp"
#include "solvers/mesh/grid.hpp"

namespace quench {

// The condition on one field at a face that is not periodic. It sets the ghosts beyond the face.
struct FaceCondition {
  enum class Kind : std::uint8_t {
    kNeumann,      // the ghost is its mirror image, plus the outward gradient times their distance
    kDirichlet,    // the mean of the ghost and its mirror image is the given value
    kExtrapolate,  // the ghost continues the parabola through the last three points
  };
  Kind kind = Kind::kNeumann;
  Value given{};  // the gradient or the value, as a formula of position and time

  [[nodiscard]] bool is_insulated() const { return kind == Kind::kNeumann && given.is(0); }

  // The ghost of a Neumann or Dirichlet condition, from its mirror image, the value of `given` on
  // the face, and the distance between ghost and image.
  [[nodiscard]] Value ghost(const Value& image, const Value& on_face, const Expr& distance) const {
    return kind == Kind::kDirichlet ? on_face * 2.0 - image : image + on_face * distance;
  }
};
using FaceConditions = std::array<FaceCondition, kBoxFaces>;

struct BoundaryConditions {
  Boundaries boundaries;
  std::vector<FaceConditions> walls;  // by field

  // The axes along which a field can have a derivative.
  [[nodiscard]] AxisSet live_axes(const Grid& grid) const;
  [[nodiscard]] bool has_walls(const Grid& grid) const {
    return (live_axes(grid) & ~periodic_axes(boundaries)) != 0;
  }
  // A halo that is `depth` deep along the live axes.
  [[nodiscard]] Index3 halo(const Grid& grid, int depth) const;
};

}  // namespace quench

// The conditions that fields obey at the faces of the box, as finite differences see them.
#pragma once

#include <array>
#include <optional>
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
    kClamped,      // the ghost follows the cubic that has both the given value and `gradient`
  };
  Kind kind = Kind::kNeumann;
  // The gradient or the value, as a formula of position and time. A gradient may also read the
  // fields on the face, as the variables 2 field + part, which makes it a Robin condition.
  Value given{};
  Value gradient{};
  // The inward flux that replaces the differences' own in the field's rate. It may read the fields.
  std::optional<Value> flux{};

  [[nodiscard]] bool holds_value() const {
    return kind == Kind::kDirichlet || kind == Kind::kClamped;
  }
  [[nodiscard]] bool is_mirror() const { return kind == Kind::kNeumann && given.is(0); }
  [[nodiscard]] bool is_insulated() const { return is_mirror() && !flux; }
  [[nodiscard]] bool is_robin() const { return kind == Kind::kNeumann && given.uses().data; }
  // Whether ghost() serves, with `given` as it stands.
  [[nodiscard]] bool reflects() const {
    return kind == Kind::kDirichlet || (kind == Kind::kNeumann && !is_robin());
  }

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

// Fills the halos that no other rank does: beyond walls, and across the seams of periodic axes that
// are not split. A launch serves both ends of an axis, for many fields.
#pragma once

#include "solvers/fields/domain.hpp"
#include "solvers/mesh/coordinates.hpp"

namespace quench {

// What a field does at a face that is not periodic.
struct FaceCondition {
  enum class Kind : std::uint8_t {
    kNeumann,      // outward: the ghost is the mirror image, plus that times the distance
    kDirichlet,    // the ghost and the mirror image have that mean
    kExtrapolate,  // the ghost continues the parabola through the last three points
  };

  Kind kind = Kind::kNeumann;
  formula::Value given{};  // of position and time

  [[nodiscard]] bool is_insulated() const { return kind == Kind::kNeumann && given.is(0); }
  // Of the first two kinds, given its mirror image, `given` on the face, and the distance between.
  [[nodiscard]] formula::Value ghost(const formula::Value& image, const formula::Value& placed,
                                     const formula::Expr& distance) const {
    return kind == Kind::kDirichlet ? placed * 2.0 - image : image + placed * distance;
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
  // That depth along them.
  [[nodiscard]] Index3 halo(const Grid& grid, int depth) const;
};

class BoundaryFill {
 public:
  // It leaves the `skipped` axes alone.
  BoundaryFill(Domain& domain, const BoundaryConditions& conditions, int depth, AxisSet skipped);

  // `arrays` has whole sets of the fields. Gives the local points that then hold values.
  Block fill(std::span<const View> arrays, std::span<const double> clock);

 private:
  struct Filler {
    int axis;
    std::vector<int> sides;
    Block layer;  // in local points: the first along the axis, as wide as what is already filled
    std::size_t first_field;
    std::size_t fields;
    std::unique_ptr<Operation> map{};
  };

  // A field has two arrays to read, from its first and its last layer, and then one for each ghost.
  [[nodiscard]] int slots_of_field() const { return 2 + 2 * depth_; }
  [[nodiscard]] std::unique_ptr<Operation> prepare(const Filler& filler,
                                                   const BoundaryConditions& conditions) const;
  [[nodiscard]] formula::Value at(const Filler& filler, const BoundaryConditions& conditions,
                                  std::size_t field, Index index) const;
  void run(Filler& filler, std::span<const View> set, std::span<const double> clock);

  Domain* domain_;
  int depth_;
  std::size_t fields_;
  Block box_;
  std::vector<Filler> fillers_;
  std::vector<View> views_;
};

}  // namespace quench

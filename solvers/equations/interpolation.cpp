#include "solvers/equations/interpolation.hpp"

#include <algorithm>
#include <bitset>

#include "solvers/mesh/coordinates.hpp"

namespace quench::equations {

namespace {

// A point's own weight, and those of its ghosts.
enum WeightKind : std::uint8_t { kOwn, kBelow, kAbove };

using FaceSet = std::bitset<kBoxFaces>;

// The faces at which the ghosts of all the fields follow from their images alone.
FaceSet reflecting_faces(const BoundaryConditions& conditions) {
  FaceSet faces;
  for (int face = 0; face < kBoxFaces; ++face) {
    faces[face] = conditions.boundaries[face / 2] == Boundary::kWall &&
                  std::ranges::all_of(conditions.walls, [face](const FaceConditions& walls) {
                    return walls[face].reflects();
                  });
  }
  return faces;
}

// `reflects` is for the lower and the upper face. The nodes stay inside any other wall.
Interpolation::Weights weights_with_ghosts(double index, Index n, Boundary boundary,
                                           const std::array<bool, 2>& reflects) {
  std::vector<LagrangeNode> nodes =
      lagrange_nodes(index, n > 1 ? Interpolation::kNodes : 2, n, boundary);
  const auto lacks_ghost = [&](const LagrangeNode& node) {
    return node.mirrored != 0 && !reflects[node.mirrored > 0 ? 1 : 0];
  };
  if (std::ranges::any_of(nodes, lacks_ghost))
    nodes = lagrange_nodes(index, Interpolation::kNodes, n, boundary, AtWall::kStayInside);
  Interpolation::Weights weights;
  for (const auto& [point, weight, mirrored] : nodes)
    weights[point][std::array{kBelow, kOwn, kAbove}.at(mirrored + 1)] += weight;
  return weights;
}

// The weighted sum of a formula of position, at a point and at its ghosts along one axis.
Value sum_over_images(const Value& value, const Grid& grid, const Boundaries& boundaries,
                      int axis) {
  Value sum = value * Expr(Interpolation::weight(axis, kOwn));
  for (int side = 0; side < 2 && boundaries[axis] == Boundary::kWall; ++side) {
    Rewriter at_ghost([&](const Expr& node) -> std::optional<Expr> {
      if (node.op() != Op::kIndex || node.uses().axes != axis_bit(axis)) return std::nullopt;
      return static_cast<double>(grid.points[axis] * 2 * side - 1) - node;
    });
    sum = sum + value.each_part(at_ghost) * Expr(Interpolation::weight(axis, kBelow + side));
  }
  return sum;
}

// A point's term, with those of its ghosts. The axes go one at a time, as in BoundaryFill, so a
// later face reflects the earlier ghosts too.
Value weighted(Value value, const Grid& grid, const Boundaries& boundaries,
               const FaceConditions& walls, FaceSet reflecting) {
  const CellCoordinates coordinates(grid, boundaries);
  for (int axis = 0; axis < kAxes; ++axis) {
    Value sum = value * Expr(Interpolation::weight(axis, kOwn));
    for (int side = 0; side < 2; ++side) {
      const int face = 2 * axis + side;
      if (!reflecting[face]) continue;
      const Expr to_face = side == 0
                               ? Expr::index(axis) + 0.5
                               : static_cast<double>(grid.points[axis]) - 0.5 - Expr::index(axis);
      Value given = walls[face].given.each_part(
          [&](const Expr& e) { return coordinates.projected_on_face(e, face); });
      for (int earlier = 0; earlier < axis; ++earlier)
        given = sum_over_images(given, grid, boundaries, earlier);
      sum = sum + walls[face].ghost(value, given, 2 * grid.spacing(axis) * to_face) *
                      Expr(Interpolation::weight(axis, kBelow + side));
    }
    value = sum;
  }
  return value;
}

}  // namespace

Interpolation cubic_interpolation(const Grid& grid, const BoundaryConditions& conditions,
                                  std::span<const Value> fields) {
  const FaceSet reflecting = reflecting_faces(conditions);
  std::vector<Expr> terms;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const Value term =
        weighted(fields[i], grid, conditions.boundaries, conditions.walls[i], reflecting);
    terms.insert(terms.end(), {term.re, term.im});
  }
  const auto weights = [=, points = grid.points, boundaries = conditions.boundaries](int axis,
                                                                                     double index) {
    const std::size_t lower = std::size_t{2} * axis;
    return weights_with_ghosts(index, points[axis], boundaries[axis],
                               {reflecting[lower], reflecting[lower + 1]});
  };
  return {weights, terms,
          [](std::span<const Expr> sums) { return Variables(sums.begin(), sums.end()); }};
}

}  // namespace quench::equations

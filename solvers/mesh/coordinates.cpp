#include "solvers/mesh/coordinates.hpp"

#include "kernels/formula/calculus.hpp"
#include "kernels/formula/neighbours.hpp"

namespace quench {

CellCoordinates::CellCoordinates(const Grid& grid, const Boundaries& boundaries)
    : grid_(grid),
      periodic_(periodic_axes(boundaries)),
      index_{grid.wrapped_index(0, periodic_), grid.wrapped_index(1, periodic_),
             grid.wrapped_index(2, periodic_)},
      position_{grid.coordinate(0, index_[0]), grid.coordinate(1, index_[1]),
                grid.coordinate(2, index_[2])},
      centre_(placing(position_)) {
  for (int face = 0; face < kBoxFaces; ++face) {
    const Index last = grid.points[face / 2] - 1;
    if (has_box_face(face)) edges_[face] = last == 0 ? 1 : Expr::edge(face / 2, face % 2 * last);
  }
}

Rewriter CellCoordinates::placing(Displacement position) const {
  return Rewriter(
      [position = std::move(position), index = index_](const Expr& node) -> std::optional<Expr> {
        if (node.op() == Op::kCoordinate) return position.at(node.leaf().id);
        if (node.op() == Op::kIndex) return index.at(node.leaf().id);
        return std::nullopt;
      });
}

bool CellCoordinates::has_box_face(int face) const {
  return face / 2 < grid_.dimensions && !(periodic_ & axis_bit(face / 2));
}

Expr CellCoordinates::displaced(const Expr& expr, const Displacement& by) const {
  return placing({position_[0] + by[0], position_[1] + by[1], position_[2] + by[2]})(expr);
}

Expr CellCoordinates::on_box_face(const Expr& expr, int face, const Displacement& by) const {
  std::array position{position_[0] + by[0], position_[1] + by[1], position_[2] + by[2]};
  position.at(face / 2) = (face % 2 == 0 ? grid_.lower : grid_.upper).at(face / 2);
  return placing(position)(expr);
}

Expr CellCoordinates::exposure(const Expr& mask, int side) const {
  const int axis = side / 2;
  const auto last = static_cast<double>(grid_.points.at(axis) - 1);
  if (last == 0) return 0;
  // The test is not an Expr::edge, because a formula with one cannot be cached.
  const Expr has_neighbour = has_box_face(side) ? 1 - equal(Expr::index(axis), side % 2 * last) : 1;
  return has_neighbour * mask * (1 - shifted(mask, axis, 2 * (side % 2) - 1));
}

Expr CellCoordinates::restricted_to_face(const Expr& expr, int face) const {
  const int axis = face / 2;
  const bool is_upper = face % 2 == 1;
  Rewriter onto_face([&](const Expr& node) -> std::optional<Expr> {
    if (node.uses().axes != axis_bit(axis)) return std::nullopt;
    if (node.op() == Op::kCoordinate) return (is_upper ? grid_.upper : grid_.lower)[axis];
    if (node.op() == Op::kIndex) return is_upper ? static_cast<double>(grid_.points[axis] - 1) : 0;
    return std::nullopt;
  });
  return onto_face(expr);
}

Expr CellCoordinates::projected_on_face(const Expr& expr, int face) const {
  return continued(at_centre(restricted_to_face(expr, face)));
}

Expr CellCoordinates::mirrored(const Expr& placed, std::bitset<kBoxFaces> faces) const {
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kIndex || (node.uses().axes & periodic_) != 0) return std::nullopt;
    const std::size_t axis = node.leaf().id;
    Expr index = node;
    if (faces[2 * axis]) index = max(index, -1 - index);
    if (faces[2 * axis + 1])
      index = min(index, static_cast<double>(2 * grid_.points[axis] - 1) - index);
    return index;
  })(placed);
}

Expr CellCoordinates::continued(const Expr& placed) const {
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (node.uses().data) return std::nullopt;
    if ((node.uses().axes & ~periodic_) == 0 || !may_be_undefined(node)) return node;
    return select(non_finite(node), mirrored(node, std::bitset<kBoxFaces>().set()), node);
  })(placed);
}

}  // namespace quench

#include "solvers/operators/value_walls.hpp"

#include "kernels/formula/calculus.hpp"
#include "solvers/stage/state.hpp"

namespace quench {

bool ValueWalls::holds(const Expr& node, int face) const {
  return kState.is_loaded_by(node) && coordinates_.has_box_face(face) &&
         conditions_.walls.at(node.leaf().id)[face].kind == FaceCondition::Kind::kDirichlet;
}

Expr ValueWalls::beyond(int face) const {
  const Expr index = Expr::index(face / 2);
  const auto last = static_cast<double>(coordinates_.grid().points[face / 2] - 1);
  return face % 2 == 0 ? less(index, 0) : less(last, index);
}

Expr ValueWalls::moved(const Expr& f, int axis, double times) const {
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kLoad) return std::nullopt;
    Expr result = node;
    for (const int face : {2 * axis, 2 * axis + 1}) {
      if (!holds(node, face)) continue;
      const Value& given = conditions_.walls[node.leaf().id][face].given;
      const Expr g =
          coordinates_.projected_on_face(node.leaf().re_or_im == 0 ? given.re : given.im, face);
      result = select(beyond(face), times * g + (1 - times) * node, result);
    }
    return result;
  })(f);
}

Expr ValueWalls::reflected(const Expr& f) const {
  Expr result = f;
  for (int axis = 0; axis < kAxes; ++axis) {
    Expr outside = 0;
    for (const int face : {2 * axis, 2 * axis + 1}) {
      if (!formula::is_affine(f, [&](const Expr& leaf) { return holds(leaf, face); }))
        outside = outside + beyond(face);
    }
    if (outside.is(0)) continue;
    result = where(outside, 2 * moved(result, axis, 1) - moved(result, axis, 2), result);
  }
  return result;
}

Expr ValueWalls::defined(const Expr& f) const {
  if (!formula::may_be_undefined(f)) return f;
  const Expr safe = reflected(f);
  return safe.identity() == f.identity() ? f : where(non_finite(f), safe, f);
}

Expr ValueWalls::of_one_sign(const Expr& coefficient) const {
  Expr within = coefficient;
  Expr outside = 0;
  for (int face = 0; face < kBoxFaces; ++face) {
    if (formula::depends_on(coefficient, [&](const Expr& leaf) { return holds(leaf, face); }))
      outside = outside + beyond(face);
    if (face % 2 == 1) within = moved(within, face / 2, 1.5);
  }
  if (outside.is(0)) return coefficient;
  const Expr agrees = less(0, coefficient * Expr::apply(Op::kSign, within));
  return where(outside, select(agrees, coefficient, within), coefficient);
}

}  // namespace quench

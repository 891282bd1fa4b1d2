#include "solvers/heat/core/model.hpp"

#include "kernels/formula/calculus.hpp"
#include "solvers/averaging/separation.hpp"

namespace quench::heat {

namespace {

bool is_field(const Expr& leaf, VariableId field) {
  return leaf.op() == Op::kVariable && leaf.leaf().id == field;
}

}  // namespace

double contact_resistance(std::span<const Contact> contacts, double first, double second) {
  for (const Contact& contact : contacts) {
    const auto [a, b] = contact.between;
    if ((a == first && b == second) || (a == second && b == first)) return contact.resistance;
  }
  return 0;
}

Expr with(const Expr& expr, VariableId field, const Expr& value) {
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (!node.uses().data) return node;
    return is_field(node, field) ? std::optional(value) : std::nullopt;
  })(expr);
}

bool uses(const Expr& expr, VariableId field) {
  return depends_on(expr, [field](const Expr& leaf) { return is_field(leaf, field); });
}

Expr at_typical_state(const Expr& formula) {
  constexpr double kRoomTemperature = 300;
  return Rewriter([](const Expr& node) -> std::optional<Expr> {
    if (Integrals::kSums.is_loaded_by(node)) return 1;
    if (node.op() != Op::kVariable) return std::nullopt;
    return node.leaf().id <= kPeakTemperature ? kRoomTemperature : 0.5;
  })(formula);
}

bool are_same(const Expr& a, const Expr& b) {
  Rewriter merge = formula::merger();
  return merge(a).identity() == merge(b).identity();
}

bool is_normal(const Expr& leaf) {
  return leaf.op() == Op::kVariable && leaf.leaf().id >= kNormal && leaf.leaf().id < kVariables;
}

Expr with_normal(const Expr& expr, const std::array<Expr, kAxes>& normal) {
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (!node.uses().data) return node;
    return is_normal(node) ? std::optional(normal.at(node.leaf().id - kNormal)) : std::nullopt;
  })(expr);
}

Expr part_of(const Expr& shape, const Grid& grid) {
  if (!is_spatial(shape)) return shape;
  const auto moved = [&](double sign) {
    return Rewriter([&](const Expr& node) -> std::optional<Expr> {
      if (node.op() != Op::kCoordinate) return std::nullopt;
      const auto axis = static_cast<int>(node.leaf().id);
      return node + sign * kOffCentre.at(axis) * grid.spacing(axis);
    })(shape);
  };
  return moved(-1) * moved(1);
}

Expr Model::surface_number() const {
  Expr number = kSurface;
  for (int face = kSurface + 1; face < face_count(); ++face)
    number = select(faces[face].where.value().value.re, face, number);
  return number;
}

Expr Model::contact_between(const Expr& first, const Expr& second) const {
  Expr sum = 0;
  for (const Contact& contact : contacts) {
    const auto [lower, upper] = std::minmax(contact.between[0], contact.between[1]);
    sum = sum +
          contact.resistance * equal(min(first, second), lower) * equal(max(first, second), upper);
  }
  return sum;
}

Expr sink_slope_of(const Expr& expr) {
  const Expr slope =
      differential(expr, [](const Expr& leaf) { return is_field(leaf, kTemperature) ? 1 : 0; });
  if (!uses(slope, kTemperature)) return -slope;
  return select(non_finite(slope), 0, -slope);
}

}  // namespace quench::heat

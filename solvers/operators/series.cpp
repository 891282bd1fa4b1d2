#include "solvers/operators/series.hpp"

#include <algorithm>
#include <numbers>
#include <ranges>

#include "solvers/operators/rate_terms.hpp"
#include "solvers/stage/state.hpp"

namespace quench {
namespace {

AxisSet axes_with_value(const FaceConditions& faces) {
  AxisSet axes = 0;
  for (int face = 0; face < kBoxFaces; ++face) {
    if (faces[face].kind == FaceCondition::Kind::kDirichlet) axes |= axis_bit(face / 2);
  }
  return axes;
}

}  // namespace

AxisSet wall_axes(const Grid& grid, const BoundaryConditions& conditions) {
  return first_axes(grid.dimensions) & ~periodic_axes(conditions.boundaries);
}

AxisSet held_axes(const BoundaryConditions& conditions, std::size_t field) {
  return axes_with_value(conditions.walls.at(field)) & ~periodic_axes(conditions.boundaries);
}

AxisSet held_axes_of(const Expr& argument, std::span<const FaceConditions> walls) {
  AxisSet axes = walls.empty() ? 0 : kAllAxes;
  bool has_fields = false;
  Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (is_integral(node.op())) return node;
    if (is_operator(node.op()) || kDerived.is_loaded_by(node)) axes = 0;
    if (const std::optional<int> field = field_read_by(node)) {
      axes &= axes_with_value(walls[*field]);
      has_fields = true;
    }
    return std::nullopt;
  })(argument);
  if (has_fields) return axes;
  for (const FaceConditions& faces : walls) axes &= axes_with_value(faces);
  return axes;
}

std::vector<int> Series::axes() const {
  std::vector<int> order = axes_in(grid.long_axes() != 0 ? grid.long_axes() : axis_bit(0));
  if (!is_half_spectrum) std::ranges::reverse(order);
  return order;
}

Expr Series::waves(int axis) const {
  const Expr index = grid.points[axis] > 1 ? Expr::index(axis) : 0;
  if (sines & axis_bit(axis)) return (index + 1) / 2;
  if (walls & axis_bit(axis)) return (static_cast<double>(grid.points[axis] - 1) - index) / 2;
  return grid.points[axis] > 1 ? grid.waves(axis) : 0;
}

WaveVector Series::wave_vector() const {
  WaveVector wave;
  for (int axis = 0; axis < grid.dimensions; ++axis) {
    wave.k[axis] = waves(axis) * (2 * std::numbers::pi / grid.length(axis));
    if (grid.points[axis] % 2 == 0 && !(walls & axis_bit(axis)))
      wave.is_nyquist[axis] = equal(Expr::index(axis), static_cast<double>(grid.points[axis]) / 2);
  }
  return wave;
}

Expr Series::multiplicity() const {
  Expr count = 1;
  for (const int axis : axes_in(grid.long_axes())) {
    const auto n = static_cast<double>(grid.points[axis]);
    if (is_dealiased) {
      count = count * less(3 * abs(Value(waves(axis))), n);
    } else if (without_nyquist & axis_bit(axis)) {
      count = count * less(2 * abs(Value(waves(axis))), n);
    }
  }
  if (!is_half_spectrum) return count;
  const Expr twice = 2 * Expr::index(0);
  const auto n = static_cast<double>(grid.points[0]);
  return count * (less(twice, n + 1) + less(0, twice) * less(twice, n));
}

Index Series::modes_along_x() const {
  const Index n = grid.points[0];
  if (!is_half_spectrum) return n;
  return is_dealiased ? ceil_div(n, 3) : n / 2 + 1;
}

Value Series::alternated(const Value& value) const {
  Expr sum = 0;
  for (const int axis : axes_in(walls & ~sines & grid.long_axes())) sum = sum + Expr::index(axis);
  return value * (1 - 2 * (sum - 2 * Expr::apply(Op::kFloor, sum / 2)));
}

void Series::forward(SpectralPipeline& pipeline, std::span<const int> along) const {
  for (const int axis : along)
    pipeline.forward(axis, walls & axis_bit(axis) ? Basis::kSine : Basis::kFourier);
}

void Series::inverse(SpectralPipeline& pipeline, std::span<const int> along) const {
  for (const int axis : std::views::reverse(along))
    pipeline.inverse(axis, walls & axis_bit(axis) ? Basis::kSine : Basis::kFourier);
}

}  // namespace quench

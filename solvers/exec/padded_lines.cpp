#include "solvers/exec/padded_lines.hpp"

namespace quench {
namespace {

// Puts `index` for the index along `axis`, also in that axis's coordinate.
Rewriter with_index(const Grid& grid, int axis, const Expr& index) {
  return Rewriter([=](const Expr& node) -> std::optional<Expr> {
    if (node.uses().axes != axis_bit(axis)) return std::nullopt;
    if (node.op() == Op::kIndex) return index;
    if (node.op() == Op::kCoordinate) return grid.coordinate(axis, index);
    return std::nullopt;
  });
}

}  // namespace

Expr in_own_slab(const Mesh& mesh) {
  const int axis = mesh.split().padding().value().axis;
  const auto count = static_cast<double>(mesh.block().count[axis]);
  const double middle = static_cast<double>(mesh.block().first[axis]) + (count - 1) / 2;
  return less(abs(Value(Expr::index(axis) - middle)), count / 2);
}

Rewriter continuation_into_padding(const Mesh& mesh) {
  const std::optional<Padding>& padding = mesh.split().padding();
  if (!padding) return Rewriter([](const Expr& node) -> std::optional<Expr> { return node; });
  const Grid& grid = mesh.grid();
  const int axis = padding->axis;
  if (padding->is_periodic) return with_index(grid, axis, grid.wrapped_index(axis, kAllAxes));
  const Expr index = Expr::index(axis);
  const auto last = static_cast<double>(grid.points[axis] - 1);
  return with_index(grid, axis, clamp(min(max(index, -1 - index), 2 * last + 1 - index), 0, last));
}

SweepKernelSpec on_padded_lines(const Mesh& mesh, SweepKernelSpec spec) {
  SweepSpec& sweep = spec.sweep;
  const Block line = mesh.padded_block();
  sweep.length = line.count[sweep.axis];
  sweep.lines = line.points() / sweep.length;
  // A back end counts the index along a sweep from the start of the line.
  Rewriter from_line_start =
      with_index(mesh.grid(), sweep.axis,
                 Expr::index(sweep.axis) + static_cast<double>(line.first[sweep.axis]));
  bool is_at_points = true;
  for (SweepSpec::Step& step : sweep.steps) {
    if (step.is_transform()) is_at_points = step.kind == SweepSpec::Step::Kind::kInverse;
    for (Value& value : step.values) value = value.each_part(from_line_start);
    for (auto& [op, term] : step.reductions)
      term = from_line_start(is_at_points ? select(in_own_slab(mesh), term, identity(op)) : term);
  }
  return spec;
}

}  // namespace quench

#include "solvers/heat/balance/slanted_gradient.hpp"

#include <cmath>

#include "kernels/formula/neighbours.hpp"
#include "solvers/averaging/cell_boxes.hpp"
#include "solvers/heat/core/cell_geometry.hpp"

namespace quench::heat {

namespace {

// Whether a conductivity is within a tenth of the positive `own`. A larger jump makes an edge.
Expr conducts_like(const Expr& other, const Expr& own) { return less(abs(other - own), 0.1 * own); }

Expr moved_by(Expr expr, const Index3& offset) {
  for (int axis = 0; axis < kAxes; ++axis)
    expr = shifted(expr, axis, static_cast<int>(offset[axis]));
  return expr;
}

}  // namespace

SlantedGradient::SlantedGradient(const FiniteVolumeBalance& balance, const Model& model,
                                 const CellCoordinates& cells)
    : balance_(balance), model_(model), cells_(cells) {
  Expr least = 0;
  for (const int axis : axes_in(grid_.long_axes())) {
    for (const Index3& offset : links_within(axis, 1)) least = min(least, mark_at(axis, offset));
  }
  is_near_edge_ = less(least, 0) * balance.inside;
}

// mark = +-k on a link that conducts as the material k of both its cells does, and 0 on one that
// crosses a jump, a barrier, a contact or a jump of T. It is negative if the link's face is
// stretched. One thread takes each cell.
KernelSpec SlantedGradient::marking_links() const {
  const CellGeometry geometry(cells_);
  KernelSpec spec{"heat_links"};
  for (int axis = 0; axis < grid_.dimensions; ++axis) {
    const Expr& k = balance_.conductivity[axis];
    const Expr shape = geometry.area(2 * axis) / geometry.distance(axis) *
                       model_.cuts.aperture[axis] / std::pow(grid_.spacing(axis), 2);
    Expr is_plain = conducts_like(balance_.conductance[axis], k * shape) *
                    conducts_like(shifted(k, axis, -1), k);
    if (model_.jumps[axis]) is_plain = is_plain * less(0, Expr::index(axis));
    const Expr is_whole = equal(model_.cuts.edges.value().stretch[axis], 1);
    spec.outputs.push_back({kLinks[axis], select(is_plain, select(is_whole, k, -k), 0)});
  }
  spec.outputs.push_back({kLinks[grid_.dimensions], balance_.temperature});
  return spec;
}

Expr SlantedGradient::mark_at(int axis, const Index3& offset) const {
  Expr is_in_box = 1;
  for (const int other : axes_in(grid_.long_axes() & ~cells_.periodic())) {
    const Expr index = Expr::index(other) + static_cast<double>(offset[other]);
    if (offset[other] < 0) is_in_box = is_in_box * less(-1, index);
    if (offset[other] > 0)
      is_in_box = is_in_box * less(index, static_cast<double>(grid_.points[other]));
  }
  return select(is_in_box, moved_by(kLinks[axis].re(), offset), 0);
}

std::vector<Index3> SlantedGradient::links_within(int axis, Index reach) const {
  std::vector<Index3> all;
  for_each_cell(widened({.count = {1, 1, 1}}, grid_.long_axes(), reach), [&](const Index3& offset) {
    Index aside = 0;
    for (const int other : other_axes(axis)) aside += std::abs(offset[other]);
    if (offset[axis] > -reach && aside <= 2) all.push_back(offset);
  });
  return all;
}

// A stretched face eases the flow across the edge, so its slope is too small. Such links decide
// only in a thin conductor, which has no others.
Expr SlantedGradient::near_edge_or(int axis, const Expr& factor, const Expr& usual) const {
  constexpr double kWeightIfStretched = 0.03;
  if (grid_.points[axis] == 1) return usual;
  const Expr temperature = kLinks[grid_.dimensions].re();
  const Expr distance = CellGeometry(cells_).distance(axis) * grid_.spacing(axis);
  Expr sum = 0;
  Expr weights = 0;
  for (const Index3& offset : links_within(axis, kReach)) {
    double nearness = offset[axis] == 0 || offset[axis] == 1 ? 3 : 2;
    for (const int other : other_axes(axis)) nearness /= std::abs(offset[other]) == kReach ? 2 : 1;
    const Expr mark = mark_at(axis, offset);
    const Expr counts = conducts_like(abs(mark), balance_.conductivity[axis]);
    const Expr weight = select(less(mark, 0), Expr(kWeightIfStretched * nearness), nearness);
    const Expr slope = moved_by(temperature - shifted(temperature, axis, -1), offset) /
                       shifted(distance, axis, static_cast<int>(offset[axis]));
    sum = sum + select(counts, weight * slope, 0);
    weights = weights + select(counts, weight, 0);
  }
  return where(is_near_edge_, select(weights, factor * sum / weights, usual), usual);
}

}  // namespace quench::heat

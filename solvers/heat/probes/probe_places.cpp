#include "solvers/heat/probes/probe_places.hpp"

#include <algorithm>
#include <cmath>

#include "solvers/heat/averaging/part_means.hpp"
#include "solvers/heat/probes/line_layers.hpp"
#include "solvers/stage/formula_range.hpp"

namespace quench::heat {

namespace {

// A formula of position and of the point's index, at a point.
double value_at(formula::PointValues& formula, const Grid& grid, const Point& point) {
  return formula([&](const Expr& leaf) {
    const auto axis = static_cast<int>(leaf.leaf().id);
    if (leaf.op() == Op::kCoordinate) return point[axis];
    return std::clamp(std::round(grid.index_of(axis, point[axis])), 0.0,
                      static_cast<double>(grid.points[axis] - 1));
  });
}

// The centres around a position along an axis, with their weights.
std::vector<std::pair<double, double>> centres_around(const Stage& stage, int axis,
                                                      double position) {
  const Index points = stage.grid.points[axis];
  const double index = stage.grid.index_of(axis, position);
  std::vector<std::pair<double, double>> centres;
  for (const int node : {0, 1}) {
    const double weight = node == 1 ? index - std::floor(index) : 1 - (index - std::floor(index));
    const Index point = static_cast<Index>(std::floor(index)) + node;
    const Index cell = stage.boundaries[axis] == Boundary::kPeriodic
                           ? (point + points) % points
                           : std::clamp(point, Index{0}, points - 1);
    if (weight > 1e-9) centres.emplace_back(stage.grid.coordinate(axis, cell), weight);
  }
  return centres;
}

// The conductivity and the material along an axis through a probe, continued across a seam. The
// lines through the centres around the probe conduct in parallel.
std::array<Expr, 2> line_through(const Probe& probe, int axis, Expr conductivity, Expr material,
                                 const Stage& stage) {
  for (const int other : other_axes(axis)) {
    Expr sum = 0;
    for (const auto& [centre, weight] : centres_around(stage, other, probe.at[other]))
      sum = sum + weight * with_coordinate(conductivity, other, centre);
    conductivity = sum;
    material = with_coordinate(material, other, probe.at[other]);
  }
  if (stage.boundaries[axis] != Boundary::kPeriodic) return {conductivity, material};
  const Grid& grid = stage.grid;
  Rewriter into_box([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kCoordinate) return std::nullopt;
    return node + grid.length(axis) * (less(node, grid.lower[axis]) - less(grid.upper[axis], node));
  });
  return {into_box(conductivity), into_box(material)};
}

}  // namespace

bool is_in_part(const Probe& probe, const Model& model, const Stage& stage) {
  // Members with parts of their own form no batch, and each one's problem is checked by itself.
  if (model.shape().uses().members) return true;
  const Grid& grid = stage.grid;
  formula::PointValues shape(model.shape());
  formula::PointValues part(model.inside());
  bool is_in_solid = false;
  bool has_cell = false;
  for_each_cell({{-1, -1, -1}, {3, 3, 3}}, [&](const Index3& step) {
    Point beside = probe.at;
    Point centre = probe.at;
    for (int axis = 0; axis < grid.dimensions; ++axis) {
      const Expr width = grid.width(axis, std::round(grid.index_of(axis, probe.at[axis])));
      beside[axis] =
          std::clamp(beside[axis] + static_cast<double>(step[axis]) * width.constant() / 4,
                     grid.lower[axis], grid.upper[axis]);
      const auto centres = centres_around(stage, axis, probe.at[axis]);
      centre[axis] = (step[axis] < 0 ? centres.front() : centres.back()).first;
    }
    is_in_solid |= value_at(shape, grid, beside) != 0;
    has_cell |= value_at(part, grid, centre) != 0;
  });
  return is_in_solid && has_cell;
}

bool has_jump_in_conductivity(const Model& model) {
  const std::vector<Expr> formulas = parts_of(model.conductivity);
  return !model.contacts.empty() ||
         std::ranges::any_of(formula::post_order(formulas), [](const Expr& node) {
           return (can_jump(node) && !node.uses().data && node.uses().axes != 0);
         });
}

double ResistanceInterpolation::index_along(int axis, const Probe& probe,
                                            const Expr& conductivity) const {
  const Grid& grid = stage_->grid;
  const double index = grid.index_of(axis, probe.at[axis]);
  const auto last = static_cast<double>(grid.points[axis] - 1);
  const bool is_periodic = stage_->boundaries[axis] == Boundary::kPeriodic;
  const double beyond_last = is_periodic ? 1 : 0.5;
  const Interval nodes{std::max(std::floor(index), -beyond_last),
                       std::min(std::floor(index) + 1, last + beyond_last)};
  const auto position = [&](double node) {
    if (node < 0 && is_periodic)
      return grid.coordinate(axis, grid.points[axis] - 1) - grid.length(axis);
    if (node > last && is_periodic) return grid.coordinate(axis, Index{0}) + grid.length(axis);
    if (node < 0) return grid.lower[axis];
    return node > last ? grid.upper[axis] : grid.coordinate(axis, static_cast<Index>(node));
  };

  auto [mean, material] = line_through(probe, axis, select(model_->shape(), conductivity, 0),
                                       model_->material, *stage_);
  Grid between_nodes;
  Point from = probe.at;
  Point to = probe.at;
  from[axis] = between_nodes.lower[axis] = position(nodes.lower);
  to[axis] = between_nodes.upper[axis] = position(nodes.upper);
  const CellBoxes cell(between_nodes, 0);
  SpatialFormula line({mean, material}, cell);
  const double place = (probe.at[axis] - from[axis]) / (to[axis] - from[axis]);
  // The mean is 0 outside the solid, and so serves as its shape too.
  const std::vector<LineLayer> layers = layers_between(
      line, {.conductivity = 0, .material = 1, .shape = 0}, model_->contacts, from, to);
  if (layers.empty() || (layers.size() == 1 && model_->contacts.empty())) return index;
  const double length = to[axis] - from[axis];
  double before = 0;
  double all = 0;
  for (const LineLayer& layer : layers) {
    const double depth = place - layer.span.lower;
    // A probe on a contact reads the mean of its two sides.
    before += layer.contact / length * std::clamp(0.5 + depth * 1e6, 0.0, 1.0) +
              std::clamp(depth, 0.0, layer.span.width()) / layer.conductivity;
    all += layer.contact / length + layer.span.width() / layer.conductivity;
  }
  // A contact on the upper centre lies below that cell.
  Point beyond = to;
  beyond[axis] += kOffCentre[axis] * grid.spacing(axis);
  line.at(beyond);
  if (nodes.upper <= last || is_periodic)
    all += contact_resistance(model_->contacts, layers.back().material, line[1]) / length;
  return nodes.lower + before / all * nodes.width();
}

std::array<double, kAxes> ResistanceInterpolation::operator()(const Probe& probe,
                                                              const Variables& variables,
                                                              const Clock& clock) {
  if (const auto found = known_.find(probe.name); found != known_.end()) return found->second;
  std::array<double, kAxes> indices{};
  bool changes = false;
  for (int axis = 0; axis < stage_->grid.dimensions; ++axis) {
    const Expr& k = model_->conductivity[axis].value.re;
    changes |= !is_static(k);
    indices[axis] = index_along(axis, probe, frozen(resolver(variables)(k), clock));
  }
  if (!changes) known_[probe.name] = indices;
  return indices;
}

}  // namespace quench::heat

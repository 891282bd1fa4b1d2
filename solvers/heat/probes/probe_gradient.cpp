#include "solvers/heat/probes/probe_gradient.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/formula/piecewise_linear.hpp"
#include "solvers/heat/probes/line_layers.hpp"

namespace quench::heat {

namespace {

// The roots of the formula that describes the materials.
enum MaterialRoot : std::uint8_t { kNumberRoot = kAxes, kShapeRoot, kPartRoot };

// A formula whose arrays are read by position, so that their cells' faces are planes.
Expr by_position(const Expr& given, const CellBoxes& cells) {
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kIndex) return std::nullopt;
    const auto axis = static_cast<int>(node.leaf().id);
    std::vector<std::array<double, 2>> rows;
    for (Index3 cell{}; cell[axis] < cells.grid().points[axis]; ++cell[axis])
      rows.push_back({cells.box_of(cell)[axis].lower, static_cast<double>(cell[axis])});
    return formula::Table(rows, {.has_steps = true})(Expr::coordinate(axis));
  })(given);
}

// The two places around an index with their weights, among `count` places.
std::vector<std::pair<Index, double>> places_around(double index, Index count) {
  if (count < 1) return {};
  index = std::clamp(index, 0.0, static_cast<double>(count - 1));
  const auto below = static_cast<Index>(index);
  const double share = index - static_cast<double>(below);
  if (share == 0) return {{below, 1}};
  return {{below, 1 - share}, {below + 1, share}};
}

// How T changes along lines near a probe.
class Layers {
 public:
  Layers(SpatialFormula formula, const Model& model, const Point& probe)
      : formula_(std::move(formula)), model_(&model), probe_(probe) {
    formula_.at(probe);
    own_ = {formula_[0], formula_[1], formula_[2]};
  }

  [[nodiscard]] const Point& conductivity() const { return own_; }
  bool jumps_in(const Box& box) { return formula_.jumps_in(box); }

  // The slope of T from one centre to the next for each component of the probe's gradient, or
  // nothing if no heat flows between them.
  std::optional<Point> response(const Point& from, const Point& to, int axis) {
    for (const Point& centre : {from, to}) {
      formula_.at(centre);
      if (formula_[kPartRoot] == 0) return std::nullopt;
    }
    const std::vector<LineLayer> layers =
        layers_between(formula_, {axis, kNumberRoot, kShapeRoot}, model_->contacts, from, to);
    if (layers.empty()) return std::nullopt;
    const std::optional<Point> normal = normal_near(from, to);
    double resistivity = 0;
    double contacts = 0;
    for (const LineLayer& layer : layers) {
      resistivity += layer.span.width() / layer.conductivity;
      contacts += layer.contact;
    }
    Point response{};
    response[axis] = 1;
    if (!normal) return response;
    const double cosine = (*normal)[axis];
    const double excess = cosine * (own_[axis] * resistivity - 1) +
                          std::copysign(own_[axis] * contacts / (to[axis] - from[axis]), cosine);
    for (int other = 0; other < kAxes; ++other) response[other] += excess * (*normal)[other];
    return response;
  }

 private:
  // The normal of the first jump on a segment. A crossing need not change anything.
  std::optional<Point> first_normal(const Point& from, const Point& to) {
    constexpr double kBeside = 1e-6;
    constexpr double kAlike = 1e-4;
    for (const SpatialFormula::Crossing& crossing : formula_.crossings(from, to)) {
      formula_.at(between(from, to, crossing.at - kBeside));
      const std::array before{formula_[0], formula_[1], formula_[2], formula_[kNumberRoot]};
      formula_.at(between(from, to, crossing.at + kBeside));
      for (std::size_t root = 0; root < before.size(); ++root) {
        if (std::fabs(formula_[root] - before[root]) > kAlike * std::fabs(before[root]))
          return formula_.normal_at(crossing, from, to);
      }
    }
    return std::nullopt;
  }

  // The normal of a jump on a line, or else between the probe and the line.
  std::optional<Point> normal_near(const Point& from, const Point& to) {
    const std::optional<Point> own = first_normal(from, to);
    return own ? own : first_normal(probe_, between(from, to, 0.5));
  }

  SpatialFormula formula_;
  const Model* model_;
  Point probe_;
  Point own_{};
};

double determinant_of(const std::array<Point, kAxes>& rows) {
  return dot(rows[0], cross_product(rows[1], rows[2]));
}

}  // namespace

// The links along each axis are those around the probe, with the weights of linear interpolation.
// Dividing by a link's own response interpolates the flux, which is what varies smoothly.
ProbeGradient::Stencil ProbeGradient::survey(const Probe& probe,
                                             const std::array<Expr, kAxes>& k) const {
  const Grid& grid = stage_->grid;
  std::vector<Expr> roots{k[0],
                          k[1],
                          k[2],
                          model_->contacts.empty() ? 0 : model_->material,
                          model_->shape(),
                          model_->inside()};
  const CellBoxes cells(grid, 0);
  for (Expr& root : roots) root = by_position(root, cells);
  // A probe on a face of the box reads the material within.
  Point at = probe.at;
  for (int axis = 0; axis < grid.dimensions; ++axis) {
    const double margin = kOffCentre[axis] * grid.spacing(axis);
    at[axis] = std::clamp(at[axis] + margin, grid.lower[axis], grid.upper[axis] - margin);
  }
  Layers layers(SpatialFormula(roots, cells), *model_, at);
  Stencil found{{}, layers.conductivity()};
  // Away from any jump, the cells around the probe and the flows through their faces will do.
  Block around{.count = {2, 2, 2}};
  for (int axis = 0; axis < kAxes; ++axis)
    around.first[axis] = static_cast<Index>(std::floor(grid.index_of(axis, probe.at[axis])));
  if (!layers.jumps_in(cells.box_of(widened(around, kAllAxes, 1)))) return found;
  for (const int axis : axes_in(grid.long_axes())) {
    std::array<std::vector<std::pair<Index, double>>, kAxes> places;
    for (int other = 0; other < kAxes; ++other) {
      const double index = grid.index_of(other, probe.at[other]);
      places[other] = other == axis ? places_around(index - 0.5, grid.points[other] - 1)
                                    : places_around(index, grid.points[other]);
    }
    const Block all{.count = {std::ssize(places[0]), std::ssize(places[1]), std::ssize(places[2])}};
    for_each_cell(all, [&](const Index3& choice) {
      Link link{axis, {}, 0, 1, {}};
      Index3 cell{};
      for (int other = 0; other < kAxes; ++other) {
        cell[other] = places[other][choice[other]].first;
        link.first[other] = static_cast<double>(cell[other]);
        link.weight *= places[other][choice[other]].second;
      }
      const Point from = centre_of(cells.box_of(cell));
      ++cell[axis];
      const Point to = centre_of(cells.box_of(cell));
      const std::optional<Point> response = layers.response(from, to, axis);
      if (!response || !(found.conductivity[axis] > 0)) return;
      link.length = to[axis] - from[axis];
      link.response = *response;
      link.weight /= link.response[axis];
      found.links.push_back(link);
    });
  }
  return found;
}

void ProbeGradient::operator()(const Probe& probe, const Clock& clock,
                               const Interpolation::Reader& read, Variables& variables) {
  bool is_wanted = false;
  bool changes = false;
  std::array<Expr, kAxes> k;
  for (int axis = 0; axis < kAxes; ++axis) {
    for (const VariableId first : {kFlux, kGradient})
      is_wanted |= uses(probe.formula.value.re, along(first, axis));
    const Expr& given = model_->conductivity[axis].value.re;
    changes |= !is_static(given);
    k[axis] = frozen(resolver(variables)(given), clock);
  }
  if (!is_wanted) return;
  if (changes || !known_.contains(probe.name)) known_[probe.name] = survey(probe, k);
  const auto& [links, conductivity] = known_.at(probe.name);
  if (links.empty()) return;

  std::vector<Vector> ends;
  for (const Link& link : links) {
    ends.insert(ends.end(), {link.first, link.first});
    ++ends.back()[link.axis];
  }
  const std::vector<Variables> values = read(ends);
  std::array<Point, kAxes> matrix{};
  Point slopes{};
  for (auto value = values.begin(); const Link& link : links) {
    const double rise = value[1][kTemperature].constant() - value[0][kTemperature].constant();
    value += 2;
    slopes[link.axis] += link.weight * rise / link.length;
    for (int axis = 0; axis < kAxes; ++axis)
      matrix[link.axis][axis] += link.weight * link.response[axis];
  }
  for (int axis = 0; axis < kAxes; ++axis) {
    if (matrix[axis][axis] == 0) matrix[axis][axis] = 1;
  }
  // Cramer's rule.
  for (const int axis : axes_in(stage_->grid.long_axes())) {
    std::array<Point, kAxes> replaced = matrix;
    for (int row = 0; row < kAxes; ++row) replaced[row][axis] = slopes[row];
    const double gradient = determinant_of(replaced) / determinant_of(matrix);
    if (!std::isfinite(gradient) || std::ranges::count(links, axis, &Link::axis) == 0) continue;
    variables[along(kGradient, axis)] = gradient;
    variables[along(kFlux, axis)] = -conductivity[axis] * gradient;
  }
}

}  // namespace quench::heat

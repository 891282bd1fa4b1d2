#include "solvers/probes.hpp"

#include <algorithm>
#include <cmath>

namespace quench {

using formula::Expr;
using formula::Op;

namespace {

constexpr int kNodes = 4;
constexpr double kRounding = 1e-9;  // of a cell

// Neighbouring points along one axis, with their weights for odd and for even variables.
struct Run {
  Index first = 0;
  Index count = 0;
  std::array<std::array<double, kNodes>, 2> weights{};
};

// A run as scalars: its first index, then the odd weights, then the even ones.
constexpr int kScalarsPerRun = 1 + 2 * kNodes;

Expr weight_formula(int axis, bool even) {
  const int first_scalar = axis * kScalarsPerRun;
  const Expr node = Expr::index(axis) - Expr::scalar(first_scalar);
  Expr weight = 0;
  for (int i = 0; i < kNodes; ++i) {
    weight =
        select(equal(node, i), Expr::scalar(first_scalar + 1 + (even ? kNodes : 0) + i), weight);
  }
  return weight;
}

double fractional_index(const Grid& grid, int axis, double position) {
  return (position - grid.lower[axis]) / grid.spacing(axis) - 0.5;
}

// Lagrange weights by point, with the nodes beyond the faces wrapped or reflected into the box.
std::map<Index, std::array<double, 2>> weights_near(double index, Index n, Boundary boundary) {
  const double first = std::floor(index) - 1;
  std::map<Index, std::array<double, 2>> weights;
  const double middle = static_cast<double>(n - 1) / 2;
  const bool on_a_face = std::fabs(index - middle) > middle + 0.5 - kRounding;
  if (boundary == Boundary::kWall && on_a_face) return weights;  // every variable is 0 there
  for (int i = 0; i < kNodes; ++i) {
    double weight = 1;
    for (int j = 0; j < kNodes; ++j) {
      if (j != i) weight *= (index - first - j) / (i - j);
    }
    const Index period = boundary == Boundary::kWall ? 2 * n : n;
    const Index node = ((static_cast<Index>(first) + i) % period + period) % period;
    const bool reflected = node >= n;
    auto& [odd, even] = weights[reflected ? period - 1 - node : node];
    odd += reflected ? -weight : weight;
    even += weight;
  }
  return weights;
}

std::vector<Run> runs_within(const std::map<Index, std::array<double, 2>>& weights, Index first,
                             Index count) {
  std::vector<Run> runs;
  for (const auto& [point, weight] : weights) {
    if (point < first || point >= first + count) continue;
    if (runs.empty() || runs.back().first + runs.back().count != point) runs.push_back({point});
    Run& run = runs.back();
    run.weights[0][run.count] = weight[0];
    run.weights[1][run.count] = weight[1];
    ++run.count;
  }
  return runs;
}

}  // namespace

Probes::Probes(Domain& domain, const Stage& stage, std::vector<Variable> variables)
    : domain_(domain), stage_(stage), variables_(std::move(variables)) {
  if (stage.observables.probes.empty()) return;
  PointwiseSpec spec = domain.pointwise();
  for (const auto& [definition, even] : variables_) {
    const Expr weight = weight_formula(0, even) * weight_formula(1, even) * weight_formula(2, even);
    spec.reductions.push_back({Fold::kSum, weight * definition});
  }
  weighted_sums_ = domain.backend().prepare(spec);
}

std::vector<double> Probes::local_share(const Probe& probe, const State& state) const {
  const Grid& grid = domain_.grid();
  const Block local = domain_.block(state.fields.front()->layout);
  std::array<std::vector<Run>, kAxes> runs;
  for (int axis = 0; axis < kAxes; ++axis) {
    runs[axis] = runs_within(weights_near(fractional_index(grid, axis, probe.at[axis]),
                                          grid.points[axis], stage_.boundaries[axis]),
                             local.first[axis], local.count[axis]);
  }
  std::vector<double> share(variables_.size());
  const auto add_box = [&](const std::array<Run, kAxes>& box) {
    Block block;
    std::vector<double> scalars;
    for (int axis = 0; axis < kAxes; ++axis) {
      block.first[axis] = box[axis].first;
      block.count[axis] = box[axis].count;
      scalars.push_back(static_cast<double>(box[axis].first));
      for (const auto& weights : box[axis].weights)
        std::ranges::copy(weights, std::back_inserter(scalars));
    }
    std::vector<View> views;
    views.reserve(state.fields.size());
    for (const Field* field : state.fields)
      views.push_back(domain_.view(*field).narrowed(local, block));
    weighted_sums_->run({block, views, scalars});
    std::ranges::transform(share, weighted_sums_->totals(), share.begin(), std::plus{});
  };
  for (const Run& z : runs[2]) {
    for (const Run& y : runs[1]) {
      for (const Run& x : runs[0]) add_box({x, y, z});
    }
  }
  return share;
}

double Probes::evaluate(const Probe& probe, std::span<const double> variables,
                        const Clock& clock) const {
  const Grid& grid = domain_.grid();
  const auto nearest = [&](int axis) {
    return std::clamp<Index>(std::lround(fractional_index(grid, axis, probe.at[axis])), 0,
                             grid.points[axis] - 1);
  };
  formula::Rewriter at_probe([&](const Expr& node) -> std::optional<Expr> {
    const std::uint64_t id = node.leaf().id;
    switch (node.op()) {
      case Op::kVariable:
        return variables_[id].is_density ? std::max(variables[id], 0.0) : variables[id];
      case Op::kCoordinate: return probe.at.at(id);
      case Op::kScalar: return clock.at(id);
      case Op::kDraw: return point_math::uniform_draw(id, nearest(0), nearest(1), nearest(2));
      default: return std::nullopt;
    }
  });
  return at_probe(probe.formula.value.re).constant();
}

void Probes::measure(const State& state, const Clock& clock, Row& row) {
  const std::vector<Probe>& probes = stage_.observables.probes;
  if (probes.empty()) return;
  for (Field* field : state.fields) domain_.arrange(*field, state.fields.front()->layout);
  std::vector<double> shares;
  for (const Probe& probe : probes)
    std::ranges::copy(local_share(probe, state), std::back_inserter(shares));
  const std::vector<double> values =
      domain_.ranks().fold(shares, std::vector(shares.size(), Fold::kSum));
  for (std::size_t i = 0; i < probes.size(); ++i) {
    row[probes[i].name] =
        evaluate(probes[i], std::span(values).subspan(i * variables_.size()), clock);
  }
}

}  // namespace quench

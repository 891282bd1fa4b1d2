#include "solvers/probes.hpp"

#include <algorithm>
#include <cmath>

namespace quench {

using formula::Expr;
using formula::Op;

namespace {

constexpr int kNodes = Interpolation::kNodes;

// Neighbouring points along one axis, with their weights of each kind.
struct Run {
  Index first = 0;
  Index count = 0;
  std::array<std::array<double, kNodes>, Interpolation::kKinds> weights{};
};

// After the clock, the scalars are a run for each axis: its first index, then its weights.
constexpr int kScalarsPerRun = 1 + Interpolation::kKinds * kNodes;

double fractional_index(const Grid& grid, int axis, double position) {
  return (position - grid.lower[axis]) / grid.spacing(axis) - 0.5;
}

std::vector<Run> runs_within(const Interpolation::Weights& weights, Index first, Index count) {
  std::vector<Run> runs;
  for (const auto& [point, kinds] : weights) {
    if (point < first || point >= first + count) continue;
    if (runs.empty() || runs.back().first + runs.back().count != point) runs.push_back({point});
    Run& run = runs.back();
    for (std::size_t kind = 0; kind < kinds.size(); ++kind)
      run.weights[kind][run.count] = kinds[kind];
    ++run.count;
  }
  return runs;
}

}  // namespace

Expr Interpolation::weight(int axis, int kind) {
  const int first_scalar = kClockScalars + axis * kScalarsPerRun;
  const Expr node = Expr::index(axis) - Expr::scalar(first_scalar);
  Expr weight = 0;
  for (int i = 0; i < kNodes; ++i) {
    weight = select(equal(node, i), Expr::scalar(first_scalar + 1 + kind * kNodes + i), weight);
  }
  return weight;
}

Probes::Probes(Domain& domain, const Stage& stage, Interpolation interpolation)
    : domain_(domain), stage_(stage), interpolation_(std::move(interpolation)) {
  if (stage.observables.probes.empty()) return;
  PointwiseSpec spec = domain.pointwise();
  if (const Tables* tables = interpolation_.tables) {
    tables->declare(spec.arrays);
  }
  for (const Expr& term : interpolation_.terms) spec.reductions.push_back({Fold::kSum, term});
  weighted_sums_ = domain.backend().prepare(spec);
}

std::vector<double> Probes::local_share(const Probe& probe, std::span<Field* const> fields,
                                        const Clock& clock) const {
  const Layout layout = fields.front()->layout;
  const Block local = domain_.block(layout);
  std::array<std::vector<Run>, kAxes> runs;
  for (int axis = 0; axis < kAxes; ++axis) {
    const double index = fractional_index(domain_.grid(), axis, probe.at[axis]);
    runs[axis] =
        runs_within(interpolation_.weights(axis, index), local.first[axis], local.count[axis]);
  }
  std::vector<View> arrays(kFieldSlots);
  for (std::size_t slot = 0; slot < fields.size(); ++slot) {
    if (fields[slot] != nullptr) arrays[slot] = domain_.view(*fields[slot]);
  }
  if (const Tables* tables = interpolation_.tables) {
    std::ranges::copy(tables->views(layout), std::back_inserter(arrays));
  }
  std::vector<double> share(interpolation_.terms.size());
  const auto add_box = [&](const std::array<Run, kAxes>& box) {
    Block block;
    std::vector<double> scalars(clock.begin(), clock.end());
    for (int axis = 0; axis < kAxes; ++axis) {
      block.first[axis] = box[axis].first;
      block.count[axis] = box[axis].count;
      scalars.push_back(static_cast<double>(box[axis].first));
      for (const auto& weights : box[axis].weights)
        std::ranges::copy(weights, std::back_inserter(scalars));
    }
    std::vector<View> views = arrays;
    for (View& view : views) view = view.narrowed(local, block);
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
      case Op::kVariable: return variables[id];
      case Op::kCoordinate: return probe.at.at(id);
      case Op::kScalar: return clock.at(id);
      case Op::kIndex: return static_cast<double>(nearest(static_cast<int>(id)));
      default: return std::nullopt;
    }
  });
  return at_probe(probe.formula.value.re).constant();
}

void Probes::measure(const State& state, const Clock& clock, Row& row) {
  const std::vector<Probe>& probes = stage_.observables.probes;
  if (probes.empty()) return;
  for (Field* field : state.fields) domain_.arrange(*field, state.fields.front()->layout);
  const std::vector<Field*>& fields =
      interpolation_.fields.empty() ? state.fields : interpolation_.fields;
  std::vector<double> shares;
  for (const Probe& probe : probes)
    std::ranges::copy(local_share(probe, fields, clock), std::back_inserter(shares));
  const std::vector<double> sums =
      domain_.ranks().fold(shares, std::vector(shares.size(), Fold::kSum));
  const std::size_t terms = interpolation_.terms.size();
  for (std::size_t i = 0; i < probes.size(); ++i) {
    row[probes[i].name] = evaluate(
        probes[i], interpolation_.variables(std::span(sums).subspan(i * terms, terms)), clock);
  }
}

}  // namespace quench

#include "solvers/observe/probes.hpp"

#include <algorithm>
#include <cstdlib>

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

// A point's weight, picked from those of its run.
std::optional<Expr> weight_in_run(const Expr& weight) {
  if (weight.op() != Op::kScalar || weight.leaf().id < kClockScalars) return std::nullopt;
  const auto [axis, kind] =
      std::div(static_cast<int>(weight.leaf().id) - kClockScalars, Interpolation::kKinds);
  const int first_scalar = kClockScalars + axis * kScalarsPerRun;
  const Expr node = Expr::index(axis) - Expr::scalar(first_scalar);
  Expr picked = 0;
  for (int i = 0; i < kNodes; ++i) {
    picked = select(equal(node, i), Expr::scalar(first_scalar + 1 + kind * kNodes + i), picked);
  }
  return picked;
}

}  // namespace

Probes::Probes(Domain& domain, const Stage& stage, Interpolation interpolation)
    : domain_(domain), stage_(stage), interpolation_(std::move(interpolation)) {
  if (stage.observables.probes.empty()) return;
  formula::Rewriter weigh(weight_in_run);
  std::vector<Reduction> weighted;
  weighted.reserve(interpolation_.terms.size());
  for (const Expr& term : interpolation_.terms) weighted.push_back({ReduceOp::kSum, weigh(term)});
  for (const PointwiseSpec& batch : in_batches(interpolation_.pointwise(domain), weighted))
    weighted_sums_.push_back(domain.backend().prepare(batch));
}

std::vector<double> Probes::local_share(const Probe& probe, const Interpolation::Inputs& inputs,
                                        const Clock& clock) const {
  const Block& local = inputs.block;
  std::array<std::vector<Run>, kAxes> runs;
  for (int axis = 0; axis < kAxes; ++axis) {
    const double index = domain_.grid().index_of(axis, probe.at[axis]);
    runs[axis] =
        runs_within(interpolation_.weights(axis, index), local.first[axis], local.count[axis]);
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
    auto next = share.begin();
    for (const std::unique_ptr<Operation>& sums : weighted_sums_) {
      sums->run({block, inputs.on(block), scalars});
      for (const double total : sums->results()) *next++ += total;
    }
  };
  for (const Run& z : runs[2]) {
    for (const Run& y : runs[1]) {
      for (const Run& x : runs[0]) add_box({x, y, z});
    }
  }
  return share;
}

double Probes::evaluate(const Probe& probe, std::span<const double> sums,
                        const Clock& clock) const {
  const Expr placed =
      placed_at(probe.formula.value.re, stage_, kAllAxes, probe.at, interpolation_.nodes);
  const std::vector<Expr> constants(sums.begin(), sums.end());
  return frozen(resolver(interpolation_.variables(constants))(placed), clock).constant();
}

void Probes::measure(const State& state, const Clock& clock, DiagnosticsRow& row) {
  const std::vector<Probe>& probes = stage_.observables.probes;
  if (probes.empty()) return;
  const Interpolation::Inputs inputs = interpolation_.inputs(domain_, state);
  std::vector<double> shares;
  for (const Probe& probe : probes)
    std::ranges::copy(local_share(probe, inputs, clock), std::back_inserter(shares));
  const std::vector<double> sums =
      domain_.ranks().allreduce(shares, std::vector(shares.size(), ReduceOp::kSum));
  const std::size_t terms = interpolation_.terms.size();
  for (std::size_t i = 0; i < probes.size(); ++i) {
    row[probes[i].name] = evaluate(probes[i], std::span(sums).subspan(i * terms, terms), clock);
  }
}

}  // namespace quench

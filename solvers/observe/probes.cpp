#include "solvers/observe/probes.hpp"

#include <algorithm>

namespace quench {

namespace {

constexpr int kNodes = Interpolation::kNodes;

// Neighbouring points along one axis, with their weights of each kind.
struct Run {
  Index first = 0;
  Index count = 0;
  std::array<std::array<double, kNodes>, Interpolation::kKinds> weights{};
};

// A launch covers one run along each axis. It is given the run's first index, by axis, and the
// weights of its points, by Interpolation::weight() and then by point.
constexpr ScalarArg kFirstOfRun{"first_of_run"};
constexpr ScalarArg kWeightsOfRun{"weight_of_run"};
constexpr ResultName kTerm{"term"};

// The runs of nodes among `count` points from `first` on. A periodic seam can cut the nodes in two.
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
  if (!Interpolation::kWeights.is(weight)) return std::nullopt;
  const int number = ArgName::of(weight).index;
  const int axis = number / Interpolation::kKinds;
  const Expr node = Expr::index(axis) - kFirstOfRun[axis];
  Expr picked = 0;
  for (int i = 0; i < kNodes; ++i)
    picked = select(equal(node, i), kWeightsOfRun[Index{number} * kNodes + i], picked);
  return picked;
}

}  // namespace

Probes::Probes(Domain& domain, const Stage& stage, Interpolation interpolation)
    : domain_(domain), stage_(stage), interpolation_(std::move(interpolation)) {
  if (stage.observables.probes.empty()) return;
  // sum = weight_x weight_y weight_z term, over the nodes around a probe
  Rewriter weigh(weight_in_run);
  KernelSpec spec{.name = "probe", .cache = interpolation_.cache};
  for (const Expr& term : interpolation_.terms)
    spec.reductions.push_back(sum_of(kTerm[std::ssize(spec.reductions)], weigh(term)));
  weighted_sums_.emplace(domain, spec);
}

std::vector<double> Probes::local_share(const Indices& indices,
                                        const Interpolation::Inputs& inputs) {
  const Block& local = domain_.block(inputs.layout);
  std::array<std::vector<Run>, kAxes> runs;
  for (int axis = 0; axis < kAxes; ++axis) {
    runs[axis] = runs_within(interpolation_.weights(axis, indices[axis]), local.first[axis],
                             local.count[axis]);
  }
  const Index terms = std::ssize(interpolation_.terms);
  std::vector<double> share(terms * domain_.members());
  const auto add_box = [&](const std::array<Run, kAxes>& box) {
    Block block;
    Bindings bindings = inputs.bindings;
    std::vector<double> weights;
    for (int axis = 0; axis < kAxes; ++axis) {
      block.first[axis] = box[axis].first;
      block.count[axis] = box[axis].count;
      bindings.add(kFirstOfRun[axis], static_cast<double>(box[axis].first));
      for (const auto& of_kind : box[axis].weights)
        std::ranges::copy(of_kind, std::back_inserter(weights));
    }
    bindings.add({kWeightsOfRun, weights});
    const Results sums = weighted_sums_->run_on(block, bindings, inputs.layout).local_results();
    for (Index i = 0; i < std::ssize(share); ++i) share[i] += sums.of(i / terms)[kTerm[i % terms]];
  };
  for (const Run& z : runs[2]) {
    for (const Run& y : runs[1]) {
      for (const Run& x : runs[0]) add_box({x, y, z});
    }
  }
  return share;
}

std::vector<Variables> Probes::variables_at(std::span<const Indices> places, Index member,
                                            Reading& reading) {
  const auto [known, is_new] = reading.sums.try_emplace({places.begin(), places.end()});
  std::vector<double>& sums = known->second;
  if (is_new) {
    for (const Indices& indices : places)
      std::ranges::copy(local_share(indices, reading.inputs), std::back_inserter(sums));
    sums = domain_.ranks().allreduce(sums, std::vector(sums.size(), ReduceOp::kSum));
  }
  std::vector<Variables> all;
  const Index terms = std::ssize(interpolation_.terms);
  for (Index place = 0; place < std::ssize(places); ++place) {
    const auto first = sums.begin() + (place * domain_.members() + member) * terms;
    all.push_back(interpolation_.variables(std::vector<Expr>(first, first + terms)));
  }
  return all;
}

std::vector<Variables> Probes::variables_of(Index member, std::vector<Indices> places,
                                            const Clock& clock, Reading& reading) {
  const std::vector<Probe>& probes = stage_.observables.probes;
  const auto read = [&](std::span<const Indices> at) { return variables_at(at, member, reading); };
  std::vector<Variables> variables = read(places);
  if (interpolation_.probe_indices) {
    for (std::size_t i = 0; i < probes.size(); ++i)
      places[i] = interpolation_.probe_indices(probes[i], variables[i], clock);
    variables = read(places);
  }
  for (std::size_t i = 0; i < probes.size() && interpolation_.finish_probe; ++i)
    interpolation_.finish_probe(probes[i], clock, read, variables[i]);
  return variables;
}

void Probes::measure(const State& state, const Clock& clock, std::span<DiagnosticsRow> rows) {
  const std::vector<Probe>& probes = stage_.observables.probes;
  if (probes.empty()) return;
  Reading reading{interpolation_.inputs(domain_, state, clock)};
  std::vector<Indices> places(probes.size());
  std::vector<Expr> placed;
  for (std::size_t i = 0; i < probes.size(); ++i) {
    for (int axis = 0; axis < kAxes; ++axis)
      places[i][axis] = domain_.grid().index_of(axis, probes[i].at[axis]);
    placed.push_back(placed_at(probes[i].formula.value.re, stage_, kAllAxes, probes[i].at,
                               interpolation_.nodes));
  }
  for (Index member = 0; member < std::ssize(rows); ++member) {
    std::vector<Variables> variables = variables_of(member, places, clock, reading);
    for (std::size_t i = 0; i < probes.size(); ++i) {
      Expr value = frozen(resolver(std::move(variables[i]))(placed[i]), clock);
      if (value.uses().members) value = formula::of_member(member)(value);
      rows[member][probes[i].name] = value.constant();
    }
  }
}

}  // namespace quench

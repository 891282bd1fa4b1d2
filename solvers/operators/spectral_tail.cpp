#include "solvers/operators/spectral_tail.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/formula/neighbours.hpp"
#include "solvers/stage/state.hpp"

namespace quench {
namespace {

constexpr ArrayArg kTailModes = ArrayArg::field("modes", kComplex);
constexpr ResultName kSquaredNorm{"squared_norm"};
constexpr ResultName kWholeTail{"tail"};
constexpr ResultName kTailAlong{"tail_along"};  // by axis

// The central difference that reads `reach` points either way, scaled so that it keeps a sawtooth.
Value high_pass(const Value& field, int axis, int reach) {
  Value sum = 0;
  double weight = std::exp2(-2 * reach);
  for (int i = 0; i <= 2 * reach; ++i) {
    sum = sum + weight * field.each_part(
                             [&](const Expr& part) { return shifted(part, axis, i - reach); });
    weight *= -static_cast<double>(2 * reach - i) / (i + 1);
  }
  return sum;
}

}  // namespace

const char* SpectralTail::worst_axis() const {
  return kAxisNames.at(std::ranges::max_element(along) - along.begin());
}

bool SpectralTail::dies_away(const Grid& grid) const {
  constexpr double kFaint = 0.3;  // beside the mean of the tail, which is a third of the modes
  double as_at_nyquist = 0;
  for (int axis = 0; axis < kAxes; ++axis)
    as_at_nyquist += at_nyquist[axis] * static_cast<double>(grid.points[axis]) / 3;
  return as_at_nyquist > 0 && as_at_nyquist < kFaint * tail;
}

// A tail that is full from the start, as that of noise is, fluctuates by a share of itself. So what
// it must pass to gain rises from its first value to twice that.
void remember_first_tail(const SpectralTail& first, Numbers& memory) {
  constexpr double kFullTail = 0.05;
  const double fullness = first.norm > 0 ? std::min(first.tail / (kFullTail * first.norm), 1.0) : 0;
  memory.try_emplace("tail", first.tail * (1 + fullness));
}

void remember_smooth_tail(const SpectralTail& first, Numbers& memory) {
  memory.try_emplace("tail", first.tail);
}

std::optional<double> tail_gain(const SpectralTail& now, bool is_last, Numbers& memory) {
  constexpr double kFastGrowth = 1.5;
  remember_first_tail(now, memory);
  double& largest = memory.try_emplace("largest_norm", now.norm).first->second;
  const bool is_growing = now.norm > kFastGrowth * largest;
  largest = std::max(largest, now.norm);
  if (is_growing && !is_last) return std::nullopt;
  return largest > 0 ? std::max(now.tail - memory.at("tail"), 0.0) / largest : 0;
}

DifferenceTail::DifferenceTail(Domain& domain, const DifferenceScheme& scheme,
                               const std::vector<bool>& complex, HaloExchange& halos)
    : cell_volume_(domain.grid().cell_volume()) {
  const Grid& grid = domain.grid();
  const int depth = reach(scheme.order);
  Expr norm = 0;
  std::array<Expr, kAxes> tails;
  for (Index i = 0; i < std::ssize(complex); ++i) {
    const Value field = kState.as(complex[i])[i].value();
    norm = norm + abs_squared(field);
    for (const int axis : axes_in(grid.long_axes()))
      tails[axis] = tails[axis] + abs_squared(high_pass(field, axis, depth));
  }
  StencilKernelSpec spec{{"spectral_tail", {}, {sum_of(kSquaredNorm, norm)}}};
  for (int axis = 0; axis < kAxes; ++axis) {
    const auto middle = static_cast<double>(grid.points[axis] - 1) / 2;
    const Expr counts = scheme.conditions.boundaries[axis] == Boundary::kPeriodic
                            ? 1
                            : less(abs(Value(Expr::index(axis) - middle)), middle + 0.5 - depth);
    spec.map.reductions.push_back(sum_of(kTailAlong[axis], select(counts, tails[axis], 0)));
  }
  const Ghosts ghosts{scheme.conditions, complex};
  kernel_.emplace(domain, spec, halos, &ghosts);
}

SpectralTail DifferenceTail::measure(const FieldSet& fields, const Clock& clock) {
  const Results sums = kernel_.value().run({{kState, fields}, clock}).results();
  SpectralTail found{sums[kSquaredNorm] * cell_volume_};
  for (int axis = 0; axis < kAxes; ++axis)
    found.tail += found.along[axis] = sums[kTailAlong[axis]] * cell_volume_;
  return found;
}

DealiasedTail::DealiasedTail(Domain& domain, const std::vector<bool>& complex) {
  const Grid& grid = domain.grid();
  const Expr power = abs_squared(Value::carried()) *
                     (grid.cell_volume() / static_cast<double>(grid.whole().points()));
  Reductions sums{sum_of(kSquaredNorm, power)};
  Expr in_any = 0;
  for (int axis = 0; axis < kAxes; ++axis) {
    const Expr in_tail = grid.points[axis] == 1 ? 0
                                                : less(static_cast<double>(grid.points[axis]),
                                                       4.5 * abs(Value(grid.waves(axis))));
    sums.push_back(sum_of(kTailAlong[axis], in_tail * power));
    in_any = max(in_any, in_tail);
  }
  sums.push_back(sum_of(kWholeTail, in_any * power));
  for (const bool is_complex : complex) {
    if (pipelines_.contains(is_complex)) continue;
    SpectralPipeline pipeline(domain, "spectral_tail");
    pipeline.carry({kState.as(is_complex).value()}, {kTailModes});
    for (const int axis : axes_in(grid.long_axes() | axis_bit(0))) pipeline.forward(axis);
    pipelines_.emplace(is_complex, std::move(pipeline.reduce(sums).end()));
  }
}

SpectralTail DealiasedTail::measure(const FieldSet& fields, Field& spare) {
  SpectralTail found;
  for (Field* field : fields) {
    const Results sums =
        pipelines_.at(field->is_complex()).run({{kState, field}, {kTailModes, spare}}).results();
    found.norm += sums[kSquaredNorm];
    found.tail += sums[kWholeTail];
    for (int axis = 0; axis < kAxes; ++axis) found.along[axis] += sums[kTailAlong[axis]];
  }
  return found;
}

}  // namespace quench

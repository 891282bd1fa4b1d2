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
constexpr ResultName kNormAtPoints{"norm_at_points"};
constexpr ResultName kWholeTail{"tail"};
constexpr ResultName kTailAlong{"tail_along"};  // this and the next by axis
constexpr ResultName kOutermost{"outermost"};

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

SpectralTail& SpectralTail::operator+=(const SpectralTail& more) {
  norm += more.norm;
  tail += more.tail;
  for (int axis = 0; axis < kAxes; ++axis) {
    along[axis] += more.along[axis];
    at_nyquist[axis] += more.at_nyquist[axis];
  }
  return *this;
}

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

// A tail that is full from the start, as that of noise is, fluctuates by a share of itself. So the
// level above which it gains rises with its fullness, from its first value to twice that.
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

ByMember<SpectralTail> DifferenceTail::measure(const FieldSet& fields, const Clock& clock) {
  return kernel_.value()
      .run({{kState, fields}, clock})
      .results()
      .each([&](const MemberResults& sums) {
        SpectralTail found{sums[kSquaredNorm] * cell_volume_};
        for (int axis = 0; axis < kAxes; ++axis)
          found.tail += found.along[axis] = sums[kTailAlong[axis]] * cell_volume_;
        return found;
      });
}

SeriesTail::SeriesTail(Domain& domain, Domain& spectrum, const Series& series, const Value& formula)
    : pipeline_(domain, "spectral_tail") {
  const Grid& grid = series.grid;
  const Expr power = abs_squared(Value::carried()) * series.multiplicity() *
                     (grid.cell_volume() * series.normalisation());
  Reductions sums{sum_of(kSquaredNorm, power)};
  Expr in_any = 0;
  for (int axis = 0; axis < kAxes; ++axis) {
    const auto n = static_cast<double>(grid.points[axis]);
    const Expr waves = abs(Value(series.waves(axis)));
    const Expr in_tail = n > 1 ? less(n, (series.is_dealiased ? 4.5 : 3) * waves) : 0;
    const double highest = n / (series.is_dealiased ? 3 : 2);
    sums.push_back(sum_of(kOutermost[axis], in_tail * less(highest - 1.5, waves) * power));
    sums.push_back(sum_of(kTailAlong[axis], in_tail * power));
    in_any = max(in_any, in_tail);
  }
  sums.push_back(sum_of(kWholeTail, in_any * power));
  pipeline_.keep_modes_in(spectrum).carry({series.alternated(formula)}, {kTailModes});
  pipeline_.reduce({sum_of(kNormAtPoints, abs_squared(Value::carried()) * grid.cell_volume())});
  series.forward(pipeline_, series.axes());
  pipeline_.reduce(sums).end();
}

ByMember<SeriesTail::Measured> SeriesTail::measure(const Bindings& state, Field& spare) {
  return pipeline_.run({state, {kTailModes, spare}}).results().each([](const MemberResults& sums) {
    Measured found{{sums[kSquaredNorm], sums[kWholeTail]},
                   std::max(sums[kNormAtPoints] - sums[kSquaredNorm], 0.0)};
    for (int axis = 0; axis < kAxes; ++axis) {
      found.kept.along[axis] = sums[kTailAlong[axis]];
      found.kept.at_nyquist[axis] = sums[kOutermost[axis]];
    }
    return found;
  });
}

}  // namespace quench

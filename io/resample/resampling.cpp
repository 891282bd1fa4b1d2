#include "io/resample/resampling.hpp"

#include <algorithm>
#include <cmath>

namespace quench::io {

bool is_evenly_spaced(std::span<const double> points) {
  constexpr double kSlack = 0.01;
  const double spacing = points[1] - points[0];
  return std::ranges::adjacent_find(points, [&](double a, double b) {
           return std::fabs(b - a - spacing) > kSlack * spacing;
         }) == points.end();
}

AxisResampler::AxisResampler(std::span<const double> from, std::span<const double> to,
                             Extension quantity)
    : quantity_(quantity), first_(std::ssize(from)) {
  Index end = 0;
  for (const double x : to) {
    const Target& target = targets_.emplace_back(aim(from, x));
    // One more on each side of a cubic shows whether the data are smooth.
    const Index margin = target.nodes > 1 ? 1 : 0;
    first_ = std::min(first_, std::max(target.start - margin, Index{0}));
    end = std::max(
        end, std::min(target.start + std::max(target.nodes, Index{1}) + margin, std::ssize(from)));
  }
  count_ = end - first_;
  for (Target& target : targets_) {
    for (Index* place : {&target.start, &target.below, &target.above, &target.nearest})
      *place -= first_;
  }
}

AxisResampler::Target AxisResampler::aim(std::span<const double> from, double x) const {
  const Index last = std::ssize(from) - 1;
  const Index next = std::ranges::upper_bound(from, x) - from.begin();
  Target target{.below = std::max(next - 1, Index{0}), .above = std::min(next, last)};
  // The slack settles a point that lies midway, or on the old box's end, however it was rounded.
  constexpr double kSlack = 1e-3;
  const bool is_nearer_below = x - from[target.below] < (1 - kSlack) * (from[target.above] - x);
  target.nearest = is_nearer_below ? target.below : target.above;
  const Index end = target.below;
  const bool is_outside = last > 0 && target.below == target.above &&
                          std::fabs(x - from[end]) >
                              (0.5 + kSlack) * std::fabs(from[end] - from[end == 0 ? 1 : last - 1]);
  if (is_outside || x == from[target.below] || quantity_ == Extension::kLabel) {
    target.start = target.below = target.nearest;
    target.nodes = is_outside && quantity_ == Extension::kZero ? 0 : 1;
    target.weights[0] = 1;
    return target;
  }
  target.nodes = std::min(kNodes, last + 1);
  const Index either_side = std::min({kMostNodes / 2, next, last + 1 - next});
  if (quantity_ == Extension::kZero && 2 * either_side > kNodes &&
      is_evenly_spaced(from.subspan(next - either_side, 2 * either_side))) {
    target.nodes = 2 * either_side;
  }
  target.start =
      std::clamp(next - std::max(target.nodes, kNodes) / 2, Index{0}, last + 1 - target.nodes);
  const std::span<const double> nodes = from.subspan(target.start, target.nodes);
  for (Index i = 0; i < target.nodes; ++i) {
    target.weights[i] = 1;
    for (Index j = 0; j < target.nodes; ++j) {
      if (j != i) target.weights[i] *= (x - nodes[j]) / (nodes[i] - nodes[j]);
    }
  }
  return target;
}

std::complex<double> AxisResampler::value_at(const Target& target, const std::complex<double>* line,
                                             Index stride) const {
  if (target.nodes == 0) return 0;
  // As a change from one node, so that a plateau keeps its value exactly.
  const std::complex<double> base = line[target.below * stride];
  std::complex<double> change = 0;
  for (Index i = 0; i < target.nodes; ++i)
    change += target.weights[i] * (line[(target.start + i) * stride] - base);
  if (target.nodes == 1) return base;
  if (quantity_ == Extension::kZero) return base + change;

  const auto at = [&](Index i) { return line[i * stride].real(); };
  if (std::isnan(change.real())) {
    if (quantity_ == Extension::kClamp) return line[target.nearest * stride];
    const auto weight = [&](Index i) {
      return std::isnan(at(target.start + i)) ? -1 : std::fabs(target.weights[i]);
    };
    Index nearest = 0;
    for (Index i = 1; i < target.nodes; ++i) nearest = weight(i) > weight(nearest) ? i : nearest;
    return line[(target.start + nearest) * stride];
  }
  const Index begin = std::max(target.start - 1, Index{0});
  const Index end = std::min(target.start + target.nodes + 1, count_);
  double steepest = 0;
  double roughest = 0;
  for (Index i = begin + 1; i < end; ++i) {
    steepest = std::max(steepest, std::fabs(at(i) - at(i - 1)));
    if (i < begin + 3) continue;
    roughest = std::max(roughest, std::fabs(at(i) - 3 * (at(i - 1) - at(i - 2)) - at(i - 3)));
  }
  if (roughest <= steepest / 2 && target.nodes == kNodes) return base + change;
  const auto [least, most] = std::minmax({at(target.below), at(target.above)});
  return {std::clamp((base + change).real(), least, most), (base + change).imag()};
}

AxisResampler::Values AxisResampler::apply(const Values& values, Index inner) const {
  Values result;
  result.reserve(values.size() / count_ * targets_.size());
  for (Index start = 0; start < std::ssize(values); start += count_ * inner) {
    for (const Target& target : targets_) {
      for (Index i = 0; i < inner; ++i)
        result.push_back(value_at(target, &values[start + i], inner));
    }
  }
  return result;
}

}  // namespace quench::io

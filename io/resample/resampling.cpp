#include "io/resample/resampling.hpp"

#include <algorithm>
#include <cmath>

namespace quench::io {

bool is_evenly_spaced(std::span<const double> points) {
  constexpr double kTolerance = 0.01;
  const double spacing = points[1] - points[0];
  return std::ranges::adjacent_find(points, [&](double a, double b) {
           return std::fabs(b - a - spacing) > kTolerance * spacing;
         }) == points.end();
}

AxisResampler::AxisResampler(std::span<const double> from, std::span<const double> to,
                             Extension extension)
    : extension_(extension), first_(std::ssize(from)) {
  Index end = 0;
  for (const double x : to) {
    const Stencil& stencil = stencils_.emplace_back(stencil_at(from, x));
    // One more point on each side of a cubic shows whether the data are smooth.
    const Index margin = stencil.nodes > 1 ? 1 : 0;
    first_ = std::min(first_, std::max(stencil.start - margin, Index{0}));
    end = std::max(end, std::min(stencil.start + std::max(stencil.nodes, Index{1}) + margin,
                                 std::ssize(from)));
  }
  count_ = end - first_;
  for (Stencil& stencil : stencils_) {
    for (Index* index : {&stencil.start, &stencil.below, &stencil.above, &stencil.nearest})
      *index -= first_;
  }
}

AxisResampler::Stencil AxisResampler::stencil_at(std::span<const double> from, double x) const {
  const Index last = std::ssize(from) - 1;
  const Index next = std::ranges::upper_bound(from, x) - from.begin();
  Stencil stencil{.below = std::max(next - 1, Index{0}), .above = std::min(next, last)};
  // The tolerance makes rounding irrelevant for a point that lies midway, or on the box's end.
  constexpr double kTolerance = 1e-3;
  const bool is_nearer_below =
      x - from[stencil.below] < (1 - kTolerance) * (from[stencil.above] - x);
  stencil.nearest = is_nearer_below ? stencil.below : stencil.above;
  const Index end = stencil.below;
  const bool is_outside =
      last > 0 && stencil.below == stencil.above &&
      std::fabs(x - from[end]) >
          (0.5 + kTolerance) * std::fabs(from[end] - from[end == 0 ? 1 : last - 1]);
  if (is_outside || x == from[stencil.below] || extension_ == Extension::kNearest) {
    stencil.start = stencil.below = stencil.nearest;
    stencil.nodes = is_outside && extension_ == Extension::kZero ? 0 : 1;
    stencil.weights[0] = 1;
    return stencil;
  }
  stencil.nodes = std::min(kNodes, last + 1);
  const Index either_side = std::min({kMaxNodes / 2, next, last + 1 - next});
  if (extension_ == Extension::kZero && 2 * either_side > kNodes &&
      is_evenly_spaced(from.subspan(next - either_side, 2 * either_side))) {
    stencil.nodes = 2 * either_side;
  }
  stencil.start =
      std::clamp(next - std::max(stencil.nodes, kNodes) / 2, Index{0}, last + 1 - stencil.nodes);
  const std::span<const double> nodes = from.subspan(stencil.start, stencil.nodes);
  for (Index i = 0; i < stencil.nodes; ++i) {
    stencil.weights[i] = 1;
    for (Index j = 0; j < stencil.nodes; ++j) {
      if (j != i) stencil.weights[i] *= (x - nodes[j]) / (nodes[i] - nodes[j]);
    }
  }
  return stencil;
}

// The data jump where their third differences are large beside their first differences.
bool AxisResampler::is_smooth(const Stencil& stencil, const std::complex<double>* line,
                              Index stride) const {
  const auto at = [&](Index i) { return line[i * stride].real(); };
  const Index begin = std::max(stencil.start - 1, Index{0});
  const Index end = std::min(stencil.start + stencil.nodes + 1, count_);
  double steepest = 0;
  double roughest = 0;
  for (Index i = begin + 1; i < end; ++i) {
    steepest = std::max(steepest, std::fabs(at(i) - at(i - 1)));
    if (i < begin + 3) continue;
    roughest = std::max(roughest, std::fabs(at(i) - 3 * (at(i - 1) - at(i - 2)) - at(i - 3)));
  }
  return roughest <= steepest / 2 && stencil.nodes == kNodes;
}

std::optional<double> AxisResampler::smooth_value(Index target, const std::complex<double>* line,
                                                  Index stride) const {
  const Stencil& stencil = stencils_[target];
  if (!is_smooth(stencil, line, stride)) return std::nullopt;
  for (Index i = stencil.start; i < stencil.start + stencil.nodes; ++i) {
    if (std::isnan(line[i * stride].real())) return std::nullopt;
  }
  return value_at(stencil, line, stride).real();
}

std::complex<double> AxisResampler::value_at(const Stencil& stencil,
                                             const std::complex<double>* line, Index stride) const {
  if (stencil.nodes == 0) return 0;
  // The value is summed as a change from one node, so that a plateau keeps its value exactly.
  const std::complex<double> base = line[stencil.below * stride];
  std::complex<double> change = 0;
  for (Index i = 0; i < stencil.nodes; ++i)
    change += stencil.weights[i] * (line[(stencil.start + i) * stride] - base);
  if (stencil.nodes == 1) return base;
  if (extension_ == Extension::kZero) return base + change;

  const auto at = [&](Index i) { return line[i * stride].real(); };
  if (std::isnan(change.real())) {
    if (extension_ == Extension::kClamp) return line[stencil.nearest * stride];
    const auto weight = [&](Index i) {
      return std::isnan(at(stencil.start + i)) ? -1 : std::fabs(stencil.weights[i]);
    };
    Index nearest = 0;
    for (Index i = 1; i < stencil.nodes; ++i) nearest = weight(i) > weight(nearest) ? i : nearest;
    return line[(stencil.start + nearest) * stride];
  }
  // The limiter: where the data jump, the value is clamped between its two neighbours.
  if (is_smooth(stencil, line, stride)) return base + change;
  const auto [least, most] = std::minmax({at(stencil.below), at(stencil.above)});
  return {std::clamp((base + change).real(), least, most), (base + change).imag()};
}

AxisResampler::Values AxisResampler::apply(const Values& values, Index inner) const {
  Values result;
  result.reserve(values.size() / count_ * stencils_.size());
  for (Index start = 0; start < std::ssize(values); start += count_ * inner) {
    for (const Stencil& stencil : stencils_) {
      for (Index i = 0; i < inner; ++i)
        result.push_back(value_at(stencil, &values[start + i], inner));
    }
  }
  return result;
}

}  // namespace quench::io

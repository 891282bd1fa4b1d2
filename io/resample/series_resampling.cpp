#include "io/resample/series_resampling.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace quench::io {

SeriesResampler::SeriesResampler(const Series& series, int axis, std::span<const double> to) {
  constexpr Index kLongestExact = 64;
  const Index points = series.grid.points[axis];
  const bool has_walls = (series.walls & axis_bit(axis)) != 0;
  for (const double x : to) {
    if (x < series.grid.lower[axis] || x > series.grid.upper[axis]) {
      stencils_.push_back({x < series.grid.lower[axis] ? 0 : points - 1, {1}});
      continue;
    }
    Stencil stencil = periodic_stencil(series.grid.index_of(axis, x),
                                       has_walls ? 2 * points : points, points > kLongestExact);
    if (has_walls)
      stencil = folded_at_walls(stencil, points, series.sines & axis_bit(axis) ? -1 : 1);
    stencils_.push_back(std::move(stencil));
  }
  if (stencils_.empty()) return;
  first_ = std::ranges::min_element(stencils_, {}, &Stencil::start)->start;
  for (Stencil& stencil : stencils_) {
    stencil.start -= first_;
    count_ = std::max(count_, stencil.start + std::ssize(stencil.weights));
  }
}

// The barycentric form of trigonometric interpolation, whose weights at a distance of d cells are
// +-1 / sin(pi d / period), or +-1 / tan for an even period. The window is the exponential of a
// semicircle, as steep as the gap between 2/3 of the largest wavenumber and its alias allows.
SeriesResampler::Stencil SeriesResampler::periodic_stencil(double index, Index period,
                                                           bool is_windowed) {
  constexpr double kReach = 24;
  constexpr double kSteepness = kReach * std::numbers::pi / 3;
  const double reach = is_windowed ? kReach : static_cast<double>(period) / 2;
  Stencil stencil{static_cast<Index>(std::floor(index - reach)) + 1,
                  std::vector<double>(static_cast<std::size_t>(2 * reach))};
  for (Index i = 0; i < std::ssize(stencil.weights); ++i) {
    const double distance = index - static_cast<double>(stencil.start + i);
    if (distance == 0) return {stencil.start + i, {1}};
    const double angle = std::numbers::pi * distance / static_cast<double>(period);
    const double height = std::sqrt(std::max(1 - std::pow(distance / reach, 2), 0.0));
    const double window = is_windowed ? std::exp(kSteepness * (height - 1)) : 1;
    stencil.weights[i] =
        (i % 2 == 0 ? window : -window) / (period % 2 == 0 ? std::tan(angle) : std::sin(angle));
  }
  const double sum = std::accumulate(stencil.weights.begin(), stencil.weights.end(), 0.0);
  for (double& weight : stencil.weights) weight /= sum;
  return stencil;
}

// Gives the weight of each node beyond a wall to the point whose mirror image it is.
SeriesResampler::Stencil SeriesResampler::folded_at_walls(const Stencil& stencil, Index points,
                                                          double sign_of_image) {
  const Index end = stencil.start + std::ssize(stencil.weights);
  const Index first = std::clamp(std::min(stencil.start, 2 * points - end), Index{0}, points - 1);
  const Index last = std::clamp(std::max(end, -stencil.start) - 1, first, points - 1);
  Stencil folded{first, std::vector<double>(last + 1 - first)};
  for (Index node = stencil.start; node < end; ++node) {
    const Index image = node < 0 ? -1 - node : 2 * points - 1 - node;
    const bool is_inside = node >= 0 && node < points;
    folded.weights.at((is_inside ? node : image) - first) +=
        stencil.weights[node - stencil.start] * (is_inside ? 1 : sign_of_image);
  }
  return folded;
}

SeriesResampler::Values SeriesResampler::apply(const Values& values, Index inner) const {
  Values result(values.size() / count_ * stencils_.size());
  std::complex<double>* sums = result.data();
  for (Index start = 0; start < std::ssize(values); start += count_ * inner) {
    for (const Stencil& stencil : stencils_) {
      const std::complex<double>* row = values.data() + start + stencil.start * inner;
      for (const double weight : stencil.weights) {
        for (Index i = 0; i < inner; ++i) sums[i] += weight * row[i];
        row += inner;
      }
      sums += inner;
    }
  }
  return result;
}

}  // namespace quench::io

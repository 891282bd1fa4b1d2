#include "io/resample/remapping.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace quench::io {
namespace {

// How many cells beyond its own a slope, or the test of a cubic's smoothness, may read.
constexpr Index kReachOfSlopes = 5;

struct Moments {
  double volume;  // without the metric's constant factor
  double centroid;
};

Moments moments_of(double lower, double upper, Geometry geometry) {
  if (geometry == Geometry::kCartesian || upper <= 0)
    return {upper - lower, std::midpoint(lower, upper)};
  lower = std::max(lower, 0.0);
  const double width = upper - lower;
  const double middle = std::midpoint(lower, upper);
  const double variance = width * width / 12;
  if (geometry == Geometry::kCylindrical) return {width * middle, middle + variance / middle};
  const double mean_square = middle * middle + variance;
  return {width * mean_square, middle + 2 * middle * variance / mean_square};
}

// Where a cell's profile has the cell's value: at the centroid for a mean, and at its point for a
// sample.
double anchor_of(const StoredCells& cells, Index i, Geometry geometry) {
  return cells.are_guessed ? cells.points[i]
                           : moments_of(cells.faces[i], cells.faces[i + 1], geometry).centroid;
}

// The number nearest to 0 if all have one sign, and otherwise 0. A NaN counts as of neither sign.
double minmod(std::initializer_list<double> slopes) {
  if (std::ranges::all_of(slopes, [](double s) { return s > 0; })) return std::min(slopes);
  if (std::ranges::all_of(slopes, [](double s) { return s < 0; })) return std::max(slopes);
  return 0;
}

}  // namespace

StoredCells StoredCells::around(std::vector<double> points) {
  const std::size_t last = points.size() - 1;
  // A lone point's value holds everywhere, whatever the width of its cell.
  const auto half_gap = [&](std::size_t i) {
    return last == 0 ? 1 + std::fabs(points[0]) : (points[i + 1] - points[i]) / 2;
  };
  std::vector<double> faces{points.front() - half_gap(0)};
  for (std::size_t i = 0; i < last; ++i) faces.push_back(points[i] + half_gap(i));
  faces.push_back(points.back() + half_gap(last - 1));
  return {std::move(points), std::move(faces), true};
}

// One line of source cells.
class AxisRemapper::Line {
 public:
  Line(std::span<const Source> cells, const std::complex<double>* values, Index stride)
      : cells_(cells), values_(values), stride_(stride) {}

  // NaN if the cell is missing, or lies beyond the array.
  [[nodiscard]] double value(Index i) const {
    return (i < 0 || i >= std::ssize(cells_) ? AxisResampler::kMissing : values_[i * stride_])
        .real();
  }
  [[nodiscard]] double share(Index i) const { return values_[i * stride_].imag(); }

  // The central slope, limited so that the profile stays between the neighbours' values.
  [[nodiscard]] double slope(Index i) const {
    const double below = value(i - 1);
    const double above = value(i + 1);
    if (std::isnan(below) || std::isnan(above)) return slope_at_end(i, std::isnan(below) ? 1 : -1);
    const Source& cell = cells_[i];
    return minmod({secant(i - 1, i + 1), (value(i) - below) / (cell.anchor - cell.lower),
                   (above - value(i)) / (cell.upper - cell.anchor)});
  }

 private:
  [[nodiscard]] double secant(Index i, Index j) const {
    const double rise = value(j) - value(i);
    return std::isnan(rise) ? rise : rise / (cells_[j].anchor - cells_[i].anchor);
  }

  // No neighbour bounds the profile at the end of a line, so the slope is 0 unless the next three
  // secants agree, and their trend does not reverse it.
  [[nodiscard]] double slope_at_end(Index i, Index inward) const {
    const double first = secant(i, i + inward);
    const double second = secant(i + inward, i + 2 * inward);
    return minmod({first, second, secant(i + 2 * inward, i + 3 * inward), 2 * first - second});
  }

  std::span<const Source> cells_;
  const std::complex<double>* values_;
  Index stride_;
};

AxisRemapper::AxisRemapper(const StoredCells& from, std::span<const double> to, Geometry geometry,
                           Takes takes)
    : takes_(takes) {
  std::vector<double> centres;
  for (std::size_t i = 1; i < to.size(); ++i) {
    targets_.push_back(target_between(to[i - 1], to[i], from, geometry));
    centres.push_back(std::midpoint(to[i - 1], to[i]));
  }
  first_ = std::max(targets_.front().overlaps.front().source - kReachOfSlopes, Index{0});
  const Index end = std::min(targets_.back().overlaps.back().source + kReachOfSlopes + 1,
                             std::ssize(from.points));
  for (Index i = first_; i < end; ++i)
    sources_.push_back({from.faces[i], anchor_of(from, i, geometry), from.faces[i + 1]});
  if (from.are_guessed && takes == Takes::kMean)
    cubic_.emplace(from.points, centres, Extension::kClamp);
}

AxisRemapper::Target AxisRemapper::target_between(double lower, double upper,
                                                  const StoredCells& from, Geometry geometry) {
  // Faces that differ only by rounding make no overlap, or a jump would leak into the next cell.
  // Other programs' coordinates may be in single precision.
  const double rounding = from.are_guessed ? 1e-4 : 1e-11;
  const std::vector<double>& faces = from.faces;
  const Index last = std::ssize(from.points) - 1;
  Target target{{}, from.are_guessed};
  const auto add = [&](Index source, double begin, double end, bool is_inside) {
    const double width = faces[source + 1] - faces[source];
    if (end - begin <= rounding * std::min(width, upper - lower)) return;
    const Moments part = moments_of(begin, end, geometry);
    const double offset = part.centroid - anchor_of(from, source, geometry);
    target.overlaps.push_back({source, part.volume, is_inside ? offset : 0});
    target.may_interpolate &= upper - lower <= (1 + 10 * rounding) * width;
  };
  add(0, lower, std::min(upper, faces.front()), false);
  Index source = std::max(std::ranges::upper_bound(faces, lower) - faces.begin() - 1, Index{0});
  for (; source <= last && faces[source] < upper; ++source)
    add(source, std::max(lower, faces[source]), std::min(upper, faces[source + 1]), true);
  add(last, std::max(lower, faces.back()), upper, false);
  return target;
}

std::complex<double> AxisRemapper::mean_over(const Target& target, const Line& line) const {
  // The mean is summed as a change from one value, so that a plateau keeps its value exactly.
  double base = AxisResampler::kMissing.real();
  double change = 0;
  double covered = 0;
  double volume = 0;
  for (const Overlap& overlap : target.overlaps) {
    const Index i = overlap.source - first_;
    volume += overlap.volume;
    if (line.share(i) == 0) continue;
    if (covered == 0) base = line.value(i);
    const double weight = overlap.volume * line.share(i);
    const double rise = overlap.offset == 0 ? 0 : overlap.offset * line.slope(i);
    change += weight * (line.value(i) - base + rise);
    covered += weight;
  }
  if (covered == 0) return AxisResampler::kMissing;
  return {base + change / covered, covered / volume};
}

std::complex<double> AxisRemapper::lowest_near(const Target& target, const Line& line) const {
  double lowest = AxisResampler::kMissing.real();
  for (Index i = target.overlaps.front().source - 1; i <= target.overlaps.back().source + 1; ++i)
    lowest = std::fmin(lowest, line.value(i - first_));
  return {lowest, std::isnan(lowest) ? 0.0 : 1.0};
}

AxisRemapper::Values AxisRemapper::apply(const Values& values, Index inner) const {
  Values result;
  result.reserve(values.size() / sources_.size() * targets_.size());
  for (Index start = 0; start < std::ssize(values); start += count() * inner) {
    for (Index target = 0; target < std::ssize(targets_); ++target) {
      for (Index i = 0; i < inner; ++i) {
        const std::complex<double>* const line = &values[start + i];
        const Line cells(sources_, line, inner);
        std::complex<double>& mean =
            result.emplace_back(takes_ == Takes::kMean ? mean_over(targets_[target], cells)
                                                       : lowest_near(targets_[target], cells));
        if (!cubic_ || !targets_[target].may_interpolate || mean.imag() == 0) continue;
        mean.real(cubic_->smooth_value(target, line + (cubic_->first() - first_) * inner, inner)
                      .value_or(mean.real()));
      }
    }
  }
  return result;
}

}  // namespace quench::io

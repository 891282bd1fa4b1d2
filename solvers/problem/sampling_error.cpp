#include "solvers/problem/sampling_error.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "solvers/problem/lobes.hpp"

namespace quench {
namespace {

// A lobe is narrow below the first number of cells. Up to the second it counts only if the points
// misweigh it by more than one part in that many, as they may a top hat.
constexpr double kNarrowCells = 3;
constexpr double kWideCells = 5;

// Adds up the measures over the lines along one axis.
class AxisSurvey {
 public:
  AxisSurvey(LineTracer& tracer, int axis, Sampled kind)
      : tracer_(tracer),
        axis_(axis),
        kind_(kind),
        spacing_(tracer.grid().spacing(axis)),
        has_pole_(tracer.has_pole()),
        most_splits_(std::clamp(kMostWork / (3 * tracer.size()), Index{32}, Index{4096})) {}

  SamplingError measure() {
    const Index work_before = tracer_.work();
    const int count = std::popcount(tracer_.axes()) == kAxes ? 64 : 32;
    for (const Line& line : tracer_.lines_through(tracer_.box(), axis_, count)) {
      add_line(line);
      if (tracer_.work() - work_before > kMostWork) break;
    }
    // A lens is aliased far from its centre, where there may be no atoms. A kick is so everywhere.
    const bool counts = kind_ != Sampled::kFactor || aliased_power_ > 0.9 * oscillating_power_;
    if (counts && power_ > 0) error_.aliased = std::min(aliased_power_ / power_, 1.0);
    if (weight_ > 0) {
      error_.misweighed = misweight_ / weight_;
      error_.narrow_share = narrow_weight_ / weight_;
    }
    return error_;
  }

 private:
  using Line = LineTracer::Line;
  using Trace = LineTracer::Trace;

  static constexpr Index kMostWork = 2'000'000;  // in operations; some tens of milliseconds
  static constexpr int kFirstPieces = 7;

  void add_line(Line line) {
    const Interval whole = tracer_.box()[axis_];
    const Trace trace = tracer_.trace(line, whole, kFirstPieces, most_splits_);
    const Interval busy = trace.unresolved;
    if (busy.is_empty()) {
      add_trace(line, trace, true);
      return;
    }
    // The line has too much detail to follow, so short windows stand for the busy part of it.
    constexpr int kWindows = 8;
    constexpr double kZoom = 4;
    constexpr double kShortestWindow = 1e-9;
    const Index splits = std::min(most_splits_, Index{1024});
    for (const Interval side : {Interval{whole.lower, busy.lower}, {busy.upper, whole.upper}}) {
      if (side.width() > 0) add_trace(line, tracer_.trace(line, side, kFirstPieces, splits), false);
    }
    const double area = line.area;
    const double stratum = busy.width() / kWindows;
    for (int i = 0; i < kWindows && window_share_ > kShortestWindow;) {
      const double centre = busy.lower + (i + 0.5) * stratum;
      const double reach = window_share_ * stratum / 2;
      const Trace window =
          tracer_.trace(line, {centre - reach, centre + reach}, kFirstPieces, splits);
      if (window.unresolved.is_empty()) {
        line.area = area / window_share_;
        add_trace(line, window, false);
        ++i;
      } else {
        window_share_ /= kZoom;
      }
    }
  }

  void add_trace(const Line& line, const Trace& trace, bool is_whole) {
    if (trace.samples.size() < 2) return;
    std::array<Curve, 2> parts;
    Curve weighed;
    double largest = 0;
    for (const auto& [place, value] : trace.samples) {
      weighed.places.push_back(place);
      weighed.values.push_back(weight_of(value));
      parts[0].values.push_back(value.real());
      parts[1].values.push_back(value.imag());
      largest = std::max(largest, std::fabs(value.real()) + std::fabs(value.imag()));
    }
    const double base = kind_ == Sampled::kCoefficient ? weighed.median() : 0;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      parts[i].places = weighed.places;
      power_ += line.area * parts[i].power_above(i == 0 ? base : 0);
      add_waves(line, significant_lobes(parts[i], largest), is_whole);
    }
    weight_ += line.area * weighed.weight_above(base);
    // A pole has no width to resolve, and decks place it between the points on purpose.
    if (!has_pole_) add_narrow_lobes(line, weighed, significant_lobes(weighed, weight_of(largest)));
  }

  [[nodiscard]] double weight_of(std::complex<double> value) const {
    return kind_ == Sampled::kCoefficient ? value.real() : std::norm(value);
  }

  static std::vector<Lobe> significant_lobes(const Curve& curve, double magnitude) {
    const auto [least, most] = std::ranges::minmax(curve.values);
    return lobes_of(curve, 1e-3 * (most - least) + 1e-10 * magnitude);
  }

  // Each lobe is half a wave, whose length its neighbours give. A packet also has a spread of
  // wavenumbers about that, which is at least what the uncertainty relation gives for its size.
  void add_waves(const Line& line, const std::vector<Lobe>& lobes, bool is_whole) {
    if (lobes.size() < 3) return;
    std::array<double, 3> moments{};
    for (const Lobe& lobe : lobes) {
      const double distance = lobe.centre - lobes.front().centre;
      for (int order = 0; order < 3; ++order)
        moments[order] += lobe.swing * lobe.swing * std::pow(distance, order);
    }
    const double mean = moments[1] / moments[0];
    const double size = std::sqrt(std::max(moments[2] / moments[0] - mean * mean, 0.0));
    const double limit = std::numbers::pi / spacing_;
    for (std::size_t i = 1; i + 1 < lobes.size(); ++i) {
      const double wavelength = lobes[i + 1].centre - lobes[i - 1].centre;
      const double k = 2 * std::numbers::pi / wavelength;
      const double spread = is_whole ? 0.5 / std::max(size, wavelength / 4) : 1e-3 * limit;
      const double beyond = std::erfc((limit - k) / (std::numbers::sqrt2 * spread)) / 2;
      const double power = line.area * lobes[i].swing * lobes[i].swing * wavelength / 16;
      oscillating_power_ += power;
      aliased_power_ += beyond * power;
      if (beyond > 1e-3) error_.wavenumber = std::max(error_.wavenumber, k);
    }
  }

  // Weighs the heaviest few of the narrow lobes, and takes the others to be like them.
  void add_narrow_lobes(const Line& line, const Curve& curve, std::vector<Lobe> lobes) {
    constexpr std::size_t kMostWeighed = 4;
    const auto weight = [](const Lobe& lobe) { return std::fabs(lobe.height) * lobe.width; };
    std::erase_if(lobes, [&](const Lobe& lobe) { return !(lobe.width < kWideCells * spacing_); });
    std::ranges::stable_sort(lobes, std::greater(), weight);
    double all = 0;
    double weighed = 0;
    double narrow = 0;
    double misweight = 0;
    for (std::size_t i = 0; i < lobes.size(); ++i) {
      const Lobe& lobe = lobes[i];
      all += weight(lobe);
      if (i >= kMostWeighed) continue;
      weighed += weight(lobe);
      if (is_grazed(line, lobe)) continue;
      const double error = std::fabs(misweight_of(line, curve, lobe));
      const bool is_narrow = lobe.width < kNarrowCells * spacing_;
      if (!std::isfinite(error) || (!is_narrow && error * kWideCells <= weight(lobe))) continue;
      narrow += weight(lobe);
      misweight += error;
      if (line.area * error <= worst_misweight_) continue;
      worst_misweight_ = line.area * error;
      error_.place = line.through;
      error_.place[axis_] = lobe.centre;
      error_.width = lobe.width;
      const bool has_edges =
          tracer_.may_switch(line, {lobe.centre - lobe.width, lobe.centre + lobe.width});
      error_.cells_needed = has_edges || !is_narrow ? kWideCells : kNarrowCells;
    }
    if (weighed == 0) return;
    narrow_weight_ += line.area * narrow * all / weighed;
    misweight_ += line.area * misweight * all / weighed;
  }

  // Whether the line only clips something that is wide a little to one side, such as a disc.
  bool is_grazed(const Line& line, const Lobe& lobe) {
    const auto is_inside = [&](const Line& beside, double offset) {
      const double value = weight_of(tracer_.at(beside, lobe.centre + offset));
      return (value - lobe.base) / lobe.height > 0.5;
    };
    const double reach = (lobe.width + spacing_) / 2;
    for (const int other : axes_in(tracer_.axes() & ~axis_bit(axis_))) {
      for (const double cells : {-1.5, 1.5}) {
        Line beside = line;
        beside.through[other] += cells * tracer_.grid().spacing(other);
        const double half = std::max(reach, kNarrowCells * spacing_ / 2);
        if (is_inside(beside, -half) && is_inside(beside, 0) && is_inside(beside, half))
          return true;
      }
    }
    return false;
  }

  // The points' sum less the integral, under a Gaussian window about the lobe. The window is wide
  // enough for the two to agree for any wave that the grid can hold.
  double misweight_of(const Line& line, const Curve& curve, const Lobe& lobe) {
    constexpr double kWindowCells = 2.5;
    constexpr int kReachCells = 12;
    const auto windowed = [&](double place) {
      const double distance = (place - lobe.centre) / (kWindowCells * spacing_);
      const double value = weight_of(tracer_.at(line, place)) - lobe.base;
      return std::isfinite(value) ? std::exp(-distance * distance / 2) * value : 0;
    };
    const Grid& grid = tracer_.grid();
    const double first_face =
        grid.lower[axis_] +
        (std::round(grid.index_of(axis_, lobe.centre)) - kReachCells) * spacing_;
    double sum = 0;
    std::vector<double> ends{first_face};
    for (int cell = 0; cell <= 2 * kReachCells; ++cell) {
      const double middle = first_face + (cell + 0.5) * spacing_;
      sum += spacing_ * windowed(middle);
      ends.insert(ends.end(), {middle, middle + spacing_ / 2});
    }
    ends.insert(ends.end(), std::ranges::upper_bound(curve.places, ends.front()),
                std::ranges::upper_bound(curve.places, ends.back()));
    std::ranges::sort(ends);
    for (std::size_t i = 1; i < ends.size(); ++i) {  // Gauss's rule with two nodes
      const double half = (ends[i] - ends[i - 1]) / 2;
      const double offset = half * std::numbers::inv_sqrt3;
      sum -= half * (windowed(ends[i] - half - offset) + windowed(ends[i] - half + offset));
    }
    return sum;
  }

  LineTracer& tracer_;
  int axis_;
  Sampled kind_;
  double spacing_;
  bool has_pole_;
  Index most_splits_;
  double window_share_ = 1;  // the share of its stratum that a window can follow

  double power_ = 0;
  double oscillating_power_ = 0;
  double aliased_power_ = 0;
  double weight_ = 0;
  double narrow_weight_ = 0;
  double misweight_ = 0;
  double worst_misweight_ = 0;
  SamplingError error_;
};

}  // namespace

SamplingError sampling_error(LineTracer& tracer, int axis, Sampled kind) {
  return AxisSurvey(tracer, axis, kind).measure();
}

}  // namespace quench

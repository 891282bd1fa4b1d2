#include "solvers/problem/sampling_error.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "solvers/problem/lobe_on_grid.hpp"

namespace quench {
namespace {

// Adds up the measures over the lines along one axis.
class AxisSurvey {
 public:
  AxisSurvey(LineTracer& tracer, int axis, Sampled kind, double tunnelling_scale, double band)
      : tracer_(tracer),
        axis_(axis),
        kind_(kind),
        tunnelling_scale_(tunnelling_scale),
        spacing_(tracer.grid().spacing(axis)),
        largest_wavenumber_(band * std::numbers::pi / spacing_),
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
    if (aliased_power_ > 0) error_.wavenumber = aliased_momentum_ / aliased_power_;
    if (weight_ > 0) {
      // Any shape is narrow at its corners, which hold little of its weight.
      const bool are_corners = varies_across() && edged_weight_ < 0.2 * weight_;
      error_.misweighed = (smooth_misweight_ + (are_corners ? 0 : edged_misweight_)) / weight_;
      error_.narrow_share = lone_weight_ / weight_;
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
      weighed.values.push_back(weight_of(value, kind_));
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
    if (!has_pole_)
      add_narrow_lobes(line, weighed, significant_lobes(weighed, weight_of(largest, kind_)));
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
    const auto [least, most] =
        std::ranges::minmax(std::span(lobes).subspan(1, lobes.size() - 2), {}, &Lobe::swing);
    const bool is_packet = is_whole && least.swing < 0.8 * most.swing;
    // The grid holds its own shortest wave, whose length the lobes give only to about a percent.
    const double limit = (is_packet ? 1 : 1.02) * largest_wavenumber_;
    for (std::size_t i = 1; i + 1 < lobes.size(); ++i) {
      const double wavelength = lobes[i + 1].centre - lobes[i - 1].centre;
      // Where long waves beat, one pair of lobes may be closer than any of them would put it.
      const std::size_t first = std::max(i, std::size_t{2}) - 2;
      const std::size_t last = std::min(i + 2, lobes.size() - 1);
      const double mean_wavelength =
          2 * (lobes[last].centre - lobes[first].centre) / static_cast<double>(last - first);
      const double k = 2 * std::numbers::pi / std::max(wavelength, mean_wavelength);
      const double spread = is_packet ? 0.5 / std::max(size, wavelength / 4) : 1e-3 * limit;
      const double beyond = std::erfc((limit - k) / (std::numbers::sqrt2 * spread)) / 2;
      const double power = line.area * lobes[i].swing * lobes[i].swing * wavelength / 16;
      oscillating_power_ += power;
      aliased_power_ += beyond * power;
      aliased_momentum_ += beyond * power * k;
    }
  }

  // Weighs the heaviest few of the narrow lobes, and takes the others to be like them.
  void add_narrow_lobes(const Line& line, const Curve& curve, std::vector<Lobe> lobes) {
    constexpr std::size_t kMostWeighed = 4;
    std::erase_if(
        lobes, [&](const Lobe& lobe) { return !(lobe.width < wide_cells(line, lobe) * spacing_); });
    std::ranges::sort(lobes, std::greater(), &Lobe::weight);
    const auto weight_of_all = [&] {
      double sum = 0;
      for (const Lobe& lobe : lobes) sum += lobe.weight();
      return sum;
    };
    const double all = weight_of_all();
    lobes.resize(std::min(lobes.size(), kMostWeighed));
    for (const Lobe& lobe : lobes) add_lobe(line, curve, lobe, line.area * all / weight_of_all());
  }

  void add_lobe(const Line& line, const Curve& curve, const Lobe& lobe, double multiplicity) {
    // The density of a standing wave ripples twice as fast as the wave, which add_waves judges.
    if (kind_ != Sampled::kCoefficient && lobe.room < spacing_) return;
    const LobeOnGrid on_grid{tracer_, line, lobe, kind_};
    if (on_grid.is_grazed() || on_grid.is_softened_pole()) return;
    // A wide barrier's error lies at its edges, which the window's flanks would hide.
    const double flat_width = lobe.width < kWideCells * spacing_ ? 0 : lobe.width;
    const double error = std::fabs(on_grid.misweight(curve.places, flat_width));
    const bool is_narrow = lobe.width < kNarrowCells * spacing_;
    const bool is_far_off = !varies_across() && error * wide_cells(line, lobe) > lobe.weight();
    if (!std::isfinite(error) || !(is_narrow || is_far_off)) return;

    const bool is_edged = has_edges(line, lobe);
    // The windows of close lobes overlap, and would count one error several times.
    const double own_share = std::min(1.0, lobe.room / (2 * kWindowCells * spacing_));
    (is_edged ? edged_misweight_ : smooth_misweight_) += multiplicity * own_share * error;
    if (is_edged) edged_weight_ += multiplicity * lobe.weight();
    if (lobe.room > kNarrowCells * spacing_) lone_weight_ += multiplicity * lobe.weight();
    if (line.area * error <= worst_misweight_) return;
    worst_misweight_ = line.area * error;
    error_.place = line.through;
    error_.place[axis_] = lobe.centre;
    error_.width = lobe.width;
    error_.has_edges = is_edged;
    error_.cells_needed = is_edged || !is_narrow ? wide_cells(line, lobe) : kNarrowCells;
  }

  [[nodiscard]] bool has_edges(const Line& line, const Lobe& lobe) {
    return tracer_.may_switch(line, {lobe.centre - lobe.width, lobe.centre + lobe.width});
  }

  // What crosses a barrier depends strongly on its width, unless nearly all or nothing does.
  [[nodiscard]] double wide_cells(const Line& line, const Lobe& lobe) {
    constexpr double kTransparent = 0.5;
    constexpr double kOpaque = 300;
    constexpr double kCellsInBarrier = 24;
    const double strength = lobe.weight() * lobe.width;
    const bool is_crossed = kind_ == Sampled::kCoefficient && !varies_across() &&
                            strength > kTransparent * tunnelling_scale_ &&
                            strength < kOpaque * tunnelling_scale_ && has_edges(line, lobe);
    return is_crossed ? kCellsInBarrier : kWideCells;
  }

  // Whether the formula varies across the lines too.
  [[nodiscard]] bool varies_across() const { return std::popcount(tracer_.axes()) > 1; }

  LineTracer& tracer_;
  int axis_;
  Sampled kind_;
  double tunnelling_scale_;
  double spacing_;
  double largest_wavenumber_;
  bool has_pole_;
  Index most_splits_;
  double window_share_ = 1;  // the share of its stratum that a window can follow

  double power_ = 0;
  double oscillating_power_ = 0;
  double aliased_power_ = 0;
  double aliased_momentum_ = 0;
  double weight_ = 0;
  // The next sums are over narrow lobes.
  double lone_weight_ = 0;
  double edged_weight_ = 0;
  double edged_misweight_ = 0;
  double smooth_misweight_ = 0;
  double worst_misweight_ = 0;
  SamplingError error_;
};

}  // namespace

SamplingError sampling_error(LineTracer& tracer, int axis, Sampled kind, double tunnelling_scale,
                             double band) {
  return AxisSurvey(tracer, axis, kind, tunnelling_scale, band).measure();
}

}  // namespace quench

#include "solvers/problem/lobe_on_grid.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace quench {

double LobeOnGrid::shape(const LineTracer::Line& along, double distance) const {
  return (weight_of(tracer.at(along, lobe.centre + distance), kind) - lobe.base) / lobe.height;
}

bool LobeOnGrid::is_grazed() const {
  const double spacing = tracer.grid().spacing(line.axis);
  const double reach = std::max(lobe.width + spacing, kNarrowCells * spacing) / 2;
  for (const int other : axes_in(tracer.axes() & ~axis_bit(line.axis))) {
    for (const double side : {-0.5, 0.5}) {
      LineTracer::Line beside = line;
      beside.through[other] += side * kNarrowCells * tracer.grid().spacing(other);
      if (std::min({shape(beside, -reach), shape(beside, 0), shape(beside, reach)}) > 0.5)
        return true;
    }
  }
  return false;
}

bool LobeOnGrid::is_softened_pole() const {
  // Three widths from its centre, a softened 1 / r keeps 10% of its height, and a Lorentzian 3%.
  constexpr double kLeastTail = 0.05;
  const auto has_tail = [&](double distance) {
    const double tail = shape(line, distance);
    return tail > kLeastTail && shape(line, distance / 2) > 1.2 * tail &&
           shape(line, 2 * distance) < 0.9 * tail;
  };
  return std::popcount(tracer.axes()) > 1 && has_tail(-3 * lobe.width) && has_tail(3 * lobe.width);
}

double LobeOnGrid::misweight(const std::vector<double>& places, double flat_width) const {
  constexpr int kFlankCells = 18;
  const Grid& grid = tracer.grid();
  const double spacing = grid.spacing(line.axis);
  const int reach = kFlankCells + static_cast<int>(std::ceil(flat_width / (2 * spacing)));
  const auto windowed = [&](double place) {
    const double distance =
        std::fdim(std::fabs(place - lobe.centre), flat_width / 2) / (kWindowCells * spacing);
    const double value = (weight_of(tracer.at(line, place), kind) - lobe.base) / lobe.height;
    return std::isfinite(value) ? std::exp(-distance * distance / 2) * value : 0;
  };
  const double first_cell = std::round(grid.index_of(line.axis, lobe.centre)) - reach;
  std::vector<double> ends{grid.lower[line.axis] + first_cell * spacing};
  double sum = 0;
  for (int cell = 0; cell <= 2 * reach; ++cell) {
    // An edge may lie on a point, so the point must round as it does in the kernels.
    const double middle = grid.coordinate(line.axis, static_cast<Index>(first_cell) + cell);
    sum += spacing * windowed(middle);
    ends.insert(ends.end(), {middle, middle + spacing / 2});
  }
  ends.insert(ends.end(), std::ranges::upper_bound(places, ends.front()),
              std::ranges::upper_bound(places, ends.back()));
  std::ranges::sort(ends);
  for (std::size_t i = 1; i < ends.size(); ++i) {  // Gauss's rule with two nodes
    const double half = (ends[i] - ends[i - 1]) / 2;
    const double offset = half * std::numbers::inv_sqrt3;
    sum -= half * (windowed(ends[i] - half - offset) + windowed(ends[i] - half + offset));
  }
  return sum * lobe.height;
}

}  // namespace quench

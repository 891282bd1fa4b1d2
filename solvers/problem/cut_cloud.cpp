#include "solvers/problem/cut_cloud.hpp"

#include <algorithm>
#include <cmath>

#include "solvers/problem/lobes.hpp"

namespace quench {

CutCloud cut_cloud(LineTracer& wave_function, int axis) {
  constexpr int kCopies = 2;  // of the box, on either side of it
  constexpr int kLines = 12;
  constexpr int kPieces = 48;
  constexpr double kFaint = 1e-5;    // a density, as a share of the peak
  constexpr double kDiesAway = 0.1;  // the far copies' norm, as a share of the near ones'
  constexpr double kUnmatched =
      0.01;  // the share beyond the faces that differs from the box's image
  LineTracer::Box box = wave_function.box();
  const Interval inside = box[axis];
  const double length = inside.width();
  box[axis] = {inside.lower - length, inside.upper + length};

  CutCloud cut{.extent = inside};
  std::array<double, kCopies + 1> norms{};  // by the distance from the box
  std::array<double, 2> lost{};             // beyond the lower and the upper face
  double peak = 0;
  for (const LineTracer::Line& line : wave_function.lines_through(box, axis, kLines)) {
    for (const int copy : {0, -1, 1, -kCopies, kCopies}) {
      const double shift = copy * length;
      const Interval span{inside.lower + shift, inside.upper + shift};
      Curve density;
      Curve missing;
      for (const auto& [place, value] : wave_function.trace(line, span, kPieces, kPieces).samples) {
        const double own = std::norm(value);
        peak = std::max(peak, own);
        const bool is_cut = copy != 0 && own > kFaint * peak;
        if (is_cut) cut.extent.include(place);
        density.places.push_back(place);
        density.values.push_back(own);
        missing.values.push_back(
            is_cut ? std::min(own, std::norm(value - wave_function.at(line, place - shift))) : 0);
      }
      missing.places = density.places;
      norms[std::abs(copy)] += line.area * density.weight_above(0);
      lost[copy < 0 ? 0 : 1] += line.area * missing.weight_above(0);
    }
  }
  if (norms[2] < kDiesAway * norms[1] && lost[0] + lost[1] > kUnmatched * norms[1]) {
    const double total = norms[0] + norms[1] + norms[2];
    cut.share = (norms[1] + norms[2]) / total;
    cut.one_sided = std::fabs(lost[0] - lost[1]) / total;
  }
  return cut;
}

}  // namespace quench

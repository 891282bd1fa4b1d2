// The peaks and troughs of a real function, from samples that resolve it. Their widths show what is
// narrower than a cell, and their spacing shows what oscillates too fast. A lone step has none.
#pragma once

#include <cmath>
#include <vector>

namespace quench {

// A function that is linear between its samples.
struct Curve {
  std::vector<double> places;  // rising
  std::vector<double> values;

  // The value that the function exceeds on half of its length.
  [[nodiscard]] double median() const;
  // The integral of |f - base|, or of its square.
  [[nodiscard]] double weight_above(double base) const;
  [[nodiscard]] double power_above(double base) const;
};

struct Lobe {
  double centre;
  double width;   // at half its height
  double base;    // the nearer in value of the extremes on either side
  double height;  // above the base, and negative for a trough
  double swing;   // the geometric mean of the rise and the fall
  double room;    // half the mean distance to the next extremes of its own sign

  [[nodiscard]] double weight() const { return std::fabs(height) * width; }
};

// In order, so peaks and troughs alternate. Lobes that are lower than `least_height` are left out.
std::vector<Lobe> lobes_of(const Curve& curve, double least_height);

}  // namespace quench

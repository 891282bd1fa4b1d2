// A symmetry that a ground state is held to, and the orthogonal projection onto states that have
// it.
//
// A parity is the sign that a component takes when one axis, or several at once, are reflected
// about the middle of the box. A winding m makes a component f exp(i m theta), with f real.
// Symmetry under quarter turns, which is all that a square grid has, would keep m only modulo 4.
#pragma once

#include <array>
#include <string>

#include "solvers/mesh/grid.hpp"

namespace quench {
class SpectralPipeline;
}

namespace quench::gpe {

constexpr int kAxisSets = 1 << kAxes;

struct Symmetry {
  static constexpr int kFree = -1;

  // By the set of reflected axes: kFree, or else a bit for each component that is odd.
  std::array<int, kAxisSets> odd{kFree, kFree, kFree, kFree, kFree, kFree, kFree, kFree};
  bool has_winding = false;
  std::array<int, kMaxCarried> winding{};  // by component

  // The axes that any of the parities reflects.
  [[nodiscard]] AxisSet reflected_axes() const;
  [[nodiscard]] bool is_empty() const { return reflected_axes() == 0 && !has_winding; }
  // Whether the parities allow a component to be odd along just these axes, and even along the
  // rest.
  [[nodiscard]] bool allows(int component, AxisSet odd_axes) const;
  // The symmetry in words, as in "winding 2 and odd parity in z".
  [[nodiscard]] std::string describe(int components) const;
};

// Windings go about the z axis or, if that misses the box, about the middle of the box.
std::array<double, 2> winding_centre(const Grid& grid);
// x + i y, measured from that centre.
Value from_winding_centre(const Grid& grid);
// exp(i m theta). On the centre itself it is 0, unless m is.
Value winding_phase(const Grid& grid, const Expr& m);

// The part of `value` that has the component's winding, or all of it if no winding is held.
Value with_winding(const Symmetry& symmetry, int component, const Grid& grid, const Value& value);

// After sine transforms along `axes`: the set of those along which the mode is odd, as a number.
Expr odd_axes_of_mode(AxisSet axes);
// Leaves the pipeline carrying only the part of its value that has the component's parities.
void keep_parities(SpectralPipeline& pipeline, const Symmetry& symmetry, int component,
                   const Grid& grid);

}  // namespace quench::gpe

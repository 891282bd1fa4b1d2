// One peak or trough on a line through a formula, as the grid's points see it.
#pragma once

#include "solvers/problem/lobes.hpp"
#include "solvers/problem/sampling_error.hpp"

namespace quench {

// A lobe is narrow below kNarrowCells. Up to kWideCells it counts only if the points
// misweigh it by more than one part in that many, as they may a top hat.
constexpr double kNarrowCells = 3;
constexpr double kWideCells = 5;
// The standard deviation of the window under which a lobe is weighed.
constexpr double kWindowCells = 4;

// The quantity whose lobes are weighed: a coefficient's value, or a wave function's density.
inline double weight_of(std::complex<double> value, Sampled kind) {
  return kind == Sampled::kCoefficient ? value.real() : std::norm(value);
}

struct LobeOnGrid {
  LineTracer& tracer;
  const LineTracer::Line& line;
  const Lobe& lobe;
  Sampled kind;

  // Whether the line only clips something that is wide a little to one side, such as a disc.
  [[nodiscard]] bool is_grazed() const;
  // Whether the lobe falls off as slowly as 1 / r. In a plane or a volume, the weight of such a
  // peak lies in its tails, however narrow its core is.
  [[nodiscard]] bool is_softened_pole() const;
  // The points' sum less the integral, under a window about the lobe with a flat top and Gaussian
  // flanks. They are wide enough for the two to agree for the waves that the grid holds. `places`
  // resolve the line.
  [[nodiscard]] double misweight(const std::vector<double>& places, double flat_width) const;

 private:
  // The formula above the lobe's base, as a share of its height, at a distance from its centre.
  [[nodiscard]] double shape(const LineTracer::Line& along, double distance) const;
};

}  // namespace quench

// Conservative remapping along one axis. Each target cell takes the mean, by volume, of a profile
// that is linear in each source cell and has that cell's mean. The slopes are limited, so the
// result is of second order and does not overshoot at a jump.
#pragma once

#include "io/resample/resampling.hpp"
#include "solvers/mesh/grid.hpp"

namespace quench::io {

// The cells along one axis of a stored array.
struct StoredCells {
  std::vector<double> points{};
  std::vector<double> faces{};  // one more than the points
  // Whether the file says nothing of cells, so that its values may be samples of a smooth function.
  bool are_guessed = false;

  // Cells that meet midway between the points, and end half a spacing beyond the outermost.
  static StoredCells around(std::vector<double> points);
};

class AxisRemapper {
 public:
  // A real part is a value, and its imaginary part is the share of the cell in which that value
  // holds. Where the share is 0 the value is NaN.
  using Values = AxisResampler::Values;

  // What a target cell takes: the mean, or the lowest value among the cells that it overlaps and
  // their neighbours.
  enum class Takes : std::uint8_t { kMean, kLowest };

  // Remaps onto the cells between the faces `to`. In a curvilinear `geometry` the axis is the
  // radius. Guessed cells that are no narrower than the target's give the cubic through their
  // points instead, wherever their values are smooth.
  AxisRemapper(const StoredCells& from, std::span<const double> to, Geometry geometry, Takes takes);

  // The range of source cells that are read.
  [[nodiscard]] Index first() const { return first_; }
  [[nodiscard]] Index count() const { return std::ssize(sources_); }

  // Remaps every line in `values`, whose shape is (any, count(), inner), with the last fastest.
  [[nodiscard]] Values apply(const Values& values, Index inner) const;

 private:
  struct Source {
    double lower;
    double anchor;  // where the profile has the cell's value
    double upper;
  };
  // The part of a target cell that lies in one source cell.
  struct Overlap {
    Index source;
    double volume;
    double offset;  // of its centroid from the source cell's anchor
  };
  struct Target {
    std::vector<Overlap> overlaps;
    bool may_interpolate;
  };
  class Line;

  static Target target_between(double lower, double upper, const StoredCells& from,
                               Geometry geometry);
  [[nodiscard]] std::complex<double> mean_over(const Target& target, const Line& line) const;
  [[nodiscard]] std::complex<double> lowest_near(const Target& target, const Line& line) const;

  Takes takes_;
  Index first_ = 0;
  std::vector<Source> sources_;
  std::vector<Target> targets_;
  std::optional<AxisResampler> cubic_;
};

}  // namespace quench::io

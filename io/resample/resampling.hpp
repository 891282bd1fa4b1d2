// Resamples values along one axis by Lagrange interpolation. The usual stencil is the cubic through
// the nearest four points. A wave function takes up to twelve, where they are evenly spaced and lie
// half on either side.
#pragma once

#include <array>
#include <complex>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "kernels/base/block.hpp"

namespace quench::io {

// How an array is extended beyond its box, and how it is interpolated within it.
enum class Extension : std::uint8_t {
  kZero,         // is 0 outside, as a wave function is
  kClamp,        // keeps its edge values outside, and is limited so as not to overshoot at a jump
  kClampMasked,  // as kClamp, but a point near a missing value takes the nearest one present
  kNearest,      // takes the nearest value everywhere, as integer labels must
  kConserve,     // keeps its edge values outside, and its integral within; see remapping.hpp
  kWeighted,     // as kConserve, but keeps the integral of its product with its mask
  kLowest,       // each cell takes the extreme of those that it overlaps, and of their neighbours
  kHighest,
};

bool is_evenly_spaced(std::span<const double> points);

class AxisResampler {
 public:
  using Values = std::vector<std::complex<double>>;

  static constexpr Index kMaxNodes = 12;

  // Marks a missing value. Near one, kClamp takes the nearest value, whether missing or not.
  static constexpr std::complex<double> kMissing{std::numeric_limits<double>::quiet_NaN(), 0};

  // Resamples from the coordinates `from`, which must rise, to `to`. The source's box reaches half
  // a spacing beyond its end points.
  AxisResampler(std::span<const double> from, std::span<const double> to, Extension extension);

  // The range of source points that the stencils read.
  [[nodiscard]] Index first() const { return first_; }
  [[nodiscard]] Index count() const { return count_; }

  // Resamples every line in `values`, whose shape is (any, count(), inner), with the last fastest.
  [[nodiscard]] Values apply(const Values& values, Index inner) const;

  // The cubic's value at one target point, if the data around it are smooth. `line` begins at
  // first().
  [[nodiscard]] std::optional<double> smooth_value(Index target, const std::complex<double>* line,
                                                   Index stride) const;

 private:
  static constexpr Index kNodes = 4;

  // The source points and weights for one target point. Indices count from first().
  struct Stencil {
    Index start = 0;
    Index nodes = 0;
    std::array<double, kMaxNodes> weights{};
    Index below = 0;  // the nearest source points on either side, or the end point twice
    Index above = 0;
    Index nearest = 0;
  };

  [[nodiscard]] Stencil stencil_at(std::span<const double> from, double x) const;
  [[nodiscard]] bool is_smooth(const Stencil& stencil, const std::complex<double>* line,
                               Index stride) const;
  [[nodiscard]] std::complex<double> value_at(const Stencil& stencil,
                                              const std::complex<double>* line, Index stride) const;

  Extension extension_;
  std::vector<Stencil> stencils_;
  Index first_ = 0;
  Index count_ = 0;
};

}  // namespace quench::io

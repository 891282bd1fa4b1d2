// Carries samples along one axis onto other points, by the cubic through the nearest four. A wave
// takes up to twelve, where they are evenly spaced and lie half on either side.
#pragma once

#include <array>
#include <complex>
#include <limits>
#include <span>
#include <vector>

#include "kernels/base/block.hpp"

namespace quench::io {

enum class Extension : std::uint8_t {
  kZero,         // 0 outside the old box
  kClamp,        // keeps its edge values there, and does not overshoot at a jump
  kClampMasked,  // a level with gaps, near which a point takes the nearest value that is no gap
  kNearest,      // takes the nearest value
};

bool is_evenly_spaced(std::span<const double> points);

class AxisResampler {
 public:
  using Values = std::vector<std::complex<double>>;

  static constexpr Index kMaxNodes = 12;

  // A level that is missing. Near one, a plain level takes the nearest value, missing or not.
  static constexpr std::complex<double> kMissing{std::numeric_limits<double>::quiet_NaN(), 0};

  // `from` must rise. The old box reaches half a spacing beyond its ends.
  AxisResampler(std::span<const double> from, std::span<const double> to, Extension extension);

  // The old points that it reads.
  [[nodiscard]] Index first() const { return first_; }
  [[nodiscard]] Index count() const { return count_; }

  // `values` holds those points, with `inner` faster values at each, any number of times over.
  [[nodiscard]] Values apply(const Values& values, Index inner) const;

 private:
  static constexpr Index kNodes = 4;

  // Places count from first().
  struct Stencil {
    Index start = 0;
    Index nodes = 0;
    std::array<double, kMaxNodes> weights{};
    Index below = 0;  // the nearest old points on either side, or the end point twice
    Index above = 0;
    Index nearest = 0;
  };

  [[nodiscard]] Stencil stencil_at(std::span<const double> from, double x) const;
  [[nodiscard]] std::complex<double> value_at(const Stencil& stencil,
                                              const std::complex<double>* line, Index stride) const;

  Extension extension_;
  std::vector<Stencil> stencils_;
  Index first_ = 0;
  Index count_ = 0;
};

}  // namespace quench::io

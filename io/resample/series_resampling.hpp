// Resamples a field of a spectral stage along one axis by its own Fourier, cosine or sine series.
// The result is exact on a short axis. On a long one a window confines the weights, which leaves an
// error of about 1e-10 in waves of up to 2/3 of the largest wavenumber.
#pragma once

#include "io/resample/resampling.hpp"
#include "solvers/operators/series.hpp"

namespace quench::io {

class SeriesResampler {
 public:
  using Values = AxisResampler::Values;

  // Resamples from the series' grid to the coordinates `to`. Those outside its box take the edge
  // value.
  SeriesResampler(const Series& series, int axis, std::span<const double> to);

  // The range of source points that is read. Along a periodic axis it may reach beyond the array.
  [[nodiscard]] Index first() const { return first_; }
  [[nodiscard]] Index count() const { return count_; }

  // Resamples every line in `values`, whose shape is (any, count(), inner), with the last fastest.
  [[nodiscard]] Values apply(const Values& values, Index inner) const;

 private:
  // The weights of consecutive source points.
  struct Stencil {
    Index start = 0;
    std::vector<double> weights{};
  };

  static Stencil periodic_stencil(double index, Index period, bool is_windowed);
  static Stencil folded_at_walls(const Stencil& stencil, Index points, double sign_of_image);

  std::vector<Stencil> stencils_;
  Index first_ = 0;
  Index count_ = 0;
};

}  // namespace quench::io

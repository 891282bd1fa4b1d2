// The convolution of a real density with a kernel that is real and even, as steps of a pipeline.
//
// Along an isolated axis the box acts as if it were padded to twice its length, which in 3D would
// take eight times the memory. But the modes of that box can be chosen as this one's, shifted by a
// quarter either way. Conjugating the real density turns the shifts so far into their opposites, so
// the first isolated axis needs only one of its two sets of modes, and each further one needs both.
#pragma once

#include "solvers/exec/spectral_pipeline.hpp"
#include "solvers/operators/wave_vector.hpp"

namespace quench::gpe {

class Convolution {
 public:
  static constexpr double kShift = 0.25;

  // The kernel's transform times `scale`, at modes() with the sign of k reversed along some axes.
  using Transform = std::function<Expr(AxisSet mirrored, double scale)>;

  Convolution(Grid grid, AxisSet isolated_axes)
      : grid_(std::move(grid)), isolated_(isolated_axes) {}

  [[nodiscard]] bool is_isolated_along(int axis) const { return (isolated_ & axis_bit(axis)) != 0; }
  // Whether the transform is needed at mirrored modes.
  [[nodiscard]] bool mirrors() const { return std::popcount(isolated_) > 1; }
  // Whether two sets of modes may have to be stored.
  [[nodiscard]] bool needs_scratch() const { return mirrors() && grid_.dimensions == kAxes; }
  // The wave vector as a formula of the indices.
  [[nodiscard]] WaveVector modes() const;

  // The pipeline must carry the density, with `field` as its storage, and is left carrying the
  // potential in its real part. The convolution starts and ends along `axis`, so that it can share
  // the caller's sweeps there. The two are never the same sweep.
  void append(SpectralPipeline& pipeline, int axis, const ArrayArg& field, const ArrayArg& scratch,
              const Transform& transform) const;

 private:
  void append_periodic(SpectralPipeline& pipeline, std::span<const int> axes, const ArrayArg& field,
                       const Transform& transform) const;
  void append_shifted(SpectralPipeline& pipeline, std::span<const int> axes,
                      SpectralPipeline::Storage work, const Transform& transform) const;
  // The factor that shifts the modes of an isolated axis.
  [[nodiscard]] Value shift(int axis) const;

  Grid grid_;
  AxisSet isolated_;
};

}  // namespace quench::gpe

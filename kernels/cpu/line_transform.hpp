#pragma once

#include <vector>

#include "kernels/cpu/fftw_plan.hpp"
#include "kernels/cpu/rows.hpp"

namespace quench::cpu {

// The transform of a group of contiguous lines, as a sweep defines it for each basis.
class LineTransform {
 public:
  LineTransform(Index length, Basis basis);

  [[nodiscard]] Index length() const { return n_; }
  [[nodiscard]] Index pitch() const { return layout_.distance; }  // from one line to the next
  [[nodiscard]] Index group() const { return layout_.lines; }

  // Spoils `from`. Safe from several threads at once.
  void run(Direction direction, Complex* from, Complex* to) const;

 private:
  void sine_forward(Complex* from, Complex* to) const;
  void sine_inverse(Complex* from, Complex* to) const;

  Index n_;
  LineLayout layout_;
  FftwPlan<double> forward_;
  FftwPlan<double> inverse_;
  std::vector<Complex> sine_mixing_;  // empty for the Fourier basis
};

}  // namespace quench::cpu

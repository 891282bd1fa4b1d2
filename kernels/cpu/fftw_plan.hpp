// An owner of one FFTW plan. No other header depends on FFTW.
#pragma once

#include <complex>
#include <memory>

#include "kernels/operations.hpp"

namespace quench::cpu {

// `lines` transforms of `length` elements, `stride` apart, whose starts are `distance` apart.
struct LineLayout {
  Index length;
  Index stride = 1;
  Index lines = 1;
  Index distance = 0;
};

// FFTW's bits depend on the plan, so plans are estimated, never timed. FFTW's planner is not
// thread-safe, so construct plans on one thread.
template <class Real>
class FftwPlan {
 public:
  FftwPlan(const LineLayout& layout, Direction direction, bool in_place);

  // Transforms the lines, and is thread-safe. Arrays of doubles must be aligned to an element.
  void run(std::complex<Real>* from, std::complex<Real>* to) const;

 private:
  std::shared_ptr<void> plan_;
};

}  // namespace quench::cpu

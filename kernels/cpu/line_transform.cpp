// kernels/twiddles.hpp explains the sine transform.
#include "kernels/cpu/line_transform.hpp"

#include "kernels/twiddles.hpp"

namespace quench::cpu {
namespace {

// A group is always whole, so a line's bits do not depend on its neighbours.
LineLayout group_layout(Index length, Basis basis) {
  constexpr Index kLongestGrouped = 128;  // up to here, FFTW is faster with vectors across lines
  return {.length = length,
          .lines = basis == Basis::kFourier && length <= kLongestGrouped ? 4 : 1,
          .distance = pitch_for<Complex>(length)};
}

}  // namespace

LineTransform::LineTransform(Index length, Basis basis)
    : n_(length),
      layout_(group_layout(length, basis)),
      forward_(layout_, Direction::kForward, false),
      inverse_(layout_, Direction::kInverse, false) {
  if (basis == Basis::kSine) sine_mixing_ = sine_mixing_factors(length);
}

void LineTransform::run(Direction direction, Complex* from, Complex* to) const {
  const bool forward = direction == Direction::kForward;
  if (sine_mixing_.empty()) {
    (forward ? forward_ : inverse_).run(from, to);
  } else if (forward) {
    sine_forward(from, to);
  } else {
    sine_inverse(from, to);
  }
}

void LineTransform::sine_forward(Complex* from, Complex* to) const {
  for (Index p = 0; p < n_; p += 2) to[p / 2] = from[p];
  for (Index p = 1; p < n_; p += 2) to[n_ - 1 - p / 2] = -from[p];
  forward_.run(to, from);
  to[n_ - 1] = from[0];
  for (Index k = 1; k < n_; ++k) {
    to[n_ - 1 - k] = sine_mixing_[k] * from[k] + conj(sine_mixing_[k]) * from[n_ - k];
  }
}

void LineTransform::sine_inverse(Complex* from, Complex* to) const {
  to[0] = from[n_ - 1];
  for (Index k = 1; k < n_; ++k) {
    const Complex partner_over_i{from[k - 1].imag(), -from[k - 1].real()};
    to[k] = conj(sine_mixing_[k]) * (from[n_ - 1 - k] + partner_over_i);
  }
  inverse_.run(to, from);
  for (Index p = 0; p < n_; p += 2) to[p] = from[p / 2];
  for (Index p = 1; p < n_; p += 2) to[p] = -from[n_ - 1 - p / 2];
}

}  // namespace quench::cpu

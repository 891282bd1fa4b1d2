// v[k] = sum over j of v[j] exp(Sign 2 pi i j k / R), in one thread's registers, for any
// R = 2^a 3^b 5^c. Every index is a constant once the loops are unrolled.
//
// Roots::at(k) is exp(2 pi i k / Roots::kOrder), and R divides that order. Roots::rest(k) is what
// rounding to single precision took from it, and 0 in double.
#pragma once

#include "kernels/cuda/device/complex.cuh"

namespace quench::device {

// (factor + rest) a. A rounded constant would move the norm the same way at every step.
template <class Real>
__device__ __forceinline__ Complex<Real> scaled(Real factor, Real rest, Complex<Real> a) {
  if (rest == 0) return factor * a;
  return {fma(factor, a.re, rest * a.re), fma(factor, a.im, rest * a.im)};
}

// a exp(Sign 2 pi i k / R)
template <int R, int Sign, class Roots, class Real>
__device__ __forceinline__ Complex<Real> turned(Complex<Real> a, int k) {
  if (k == 0) return a;
  if (4 * k == R) return quarter_turn<Sign>(a);
  if (2 * k == R) return -a;
  if (8 * k == R || 8 * k == 3 * R) {
    constexpr int kEighth = Roots::kOrder / 8;
    return scaled(Roots::at(kEighth).re, Roots::rest(kEighth).re,
                  quarter_turn<Sign>(a) + (8 * k == R ? a : -a));
  }
  const Complex<Real> root = Roots::at(k * (Roots::kOrder / R));
  return a * (Sign > 0 ? root : conj(root));
}

// For R = 3 and 5: inputs j and R-j enter only as their sum and their difference.
template <int R, int Sign, class Roots, class Real>
__device__ __forceinline__ void odd_prime_butterfly(Complex<Real> (&v)[R]) {
  constexpr int kPairs = R / 2;
  const Complex<Real> first = v[0];
  Complex<Real> sums[kPairs];
  Complex<Real> differences[kPairs];
#pragma unroll
  for (int j = 1; j <= kPairs; ++j) {
    sums[j - 1] = v[j] + v[R - j];
    differences[j - 1] = v[j] - v[R - j];
    v[0] = v[0] + sums[j - 1];
  }
#pragma unroll
  for (int k = 1; k <= kPairs; ++k) {
    Complex<Real> even = first;
    Complex<Real> odd{};
#pragma unroll
    for (int j = 1; j <= kPairs; ++j) {
      const int root = j * k % R * (Roots::kOrder / R);
      const Complex<Real> term =
          scaled(Roots::at(root).im, Roots::rest(root).im, differences[j - 1]);
      even = even + scaled(Roots::at(root).re, Roots::rest(root).re, sums[j - 1]);
      odd = j == 1 ? term : odd + term;
    }
    v[k] = even + quarter_turn<Sign>(odd);
    v[R - k] = even - quarter_turn<Sign>(odd);
  }
}

// A whole prime power where R has several, because coprime factors need no twiddles.
constexpr int first_factor(int r) {
  int prime = 2;
  while (r % prime != 0) ++prime;
  int power = prime;
  while (r % (power * prime) == 0) power *= prime;
  if (power < r) return power;
  return r % 16 == 0 ? 4 : prime;
}

template <int R, int Sign, class Roots, class Real>
__device__ __forceinline__ void butterfly(Complex<Real> (&v)[R]);

// R = A B: B butterflies of radix A, then A of radix B.
template <int R, int Sign, class Roots, class Real>
__device__ __forceinline__ void composite_butterfly(Complex<Real> (&v)[R]) {
  constexpr int kA = first_factor(R);
  constexpr int kB = R / kA;
  constexpr bool kCoprime = kB % kA != 0 && kA % kB != 0;
  Complex<Real> rows[kA][kB];
#pragma unroll
  for (int b = 0; b < kB; ++b) {
    Complex<Real> column[kA];
#pragma unroll
    for (int a = 0; a < kA; ++a) column[a] = v[(kB * a + (kCoprime ? kA : 1) * b) % R];
    butterfly<kA, Sign, Roots>(column);
#pragma unroll
    for (int a = 0; a < kA; ++a)
      rows[a][b] = turned<R, Sign, Roots>(column[a], kCoprime ? 0 : a * b);
  }
#pragma unroll
  for (int a = 0; a < kA; ++a) butterfly<kB, Sign, Roots>(rows[a]);
#pragma unroll
  for (int k = 0; k < R; ++k) v[k] = rows[k % kA][kCoprime ? k % kB : k / kA];
}

template <int R, int Sign, class Roots, class Real>
__device__ __forceinline__ void butterfly(Complex<Real> (&v)[R]) {
  if constexpr (R == 2) {
    const Complex<Real> difference = v[0] - v[1];
    v[0] = v[0] + v[1];
    v[1] = difference;
  } else if constexpr (R == 3 || R == 5) {
    odd_prime_butterfly<R, Sign, Roots>(v);
  } else {
    composite_butterfly<R, Sign, Roots>(v);
  }
}

}  // namespace quench::device

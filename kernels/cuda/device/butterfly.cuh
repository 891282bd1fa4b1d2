// v[k] = sum over j of v[j] exp(Sign 2 pi i j k / R), in one thread's registers, for any
// R = 2^a 3^b 5^c. Every index is a constant once the loops are unrolled.
//
// Roots::at(k) is exp(2 pi i k / Roots::kOrder), and R divides that order. Roots::rest(k) is what
// rounding to single precision took from it, and 0 in double.
#pragma once

#include "kernels/cuda/device/arguments.cuh"
#include "kernels/cuda/device/complex.cuh"

namespace quench::device {

// Computes (factor + rest) a + base, where `rest` is the rounding error of `factor`. A rounded
// constant alone would move the norm the same way at every step.
template <class Real>
__device__ __forceinline__ Complex<Real> add_scaled(Real factor, Real rest, Complex<Real> a,
                                                    Complex<Real> base) {
  return rest == 0 ? multiply_add(factor, a, base) : base + multiply_add(factor, a, rest * a);
}

// exp(Sign 2 pi i k / R)
template <int R, int Sign, class Roots>
__device__ __forceinline__ auto root(int k) {
  const auto value = Roots::at(k * (Roots::kOrder / R));
  return Sign > 0 ? value : conj(value);
}

// The radix-2 butterfly a, b = a + w b, a - w b, in six operations where the plain way takes eight.
template <class Real>
__device__ __forceinline__ void radix2(Complex<Real>& a, Complex<Real>& b, Complex<Real> w) {
  const Complex<Real> sum = multiply_add(w, b, a);
  b = multiply_add(Real(2), a, -sum);
  a = sum;
}

// The radix-2 butterfly for w = exp(Sign 2 pi i k / R). Multiples of an eighth of a turn are
// cheaper.
template <int R, int Sign, class Roots, class Real>
__device__ __forceinline__ void radix2(Complex<Real>& a, Complex<Real>& b, int k) {
  if (k == 0 || 4 * k == R) {
    const Complex<Real> rotated = k == 0 ? b : times_i<Sign>(b);
    b = a - rotated;
    a = a + rotated;
  } else if (8 * k == R || 8 * k == 3 * R) {
    constexpr int kEighth = Roots::kOrder / 8;
    const Complex<Real> diagonal = times_i<Sign>(b) + (8 * k == R ? b : -b);
    b = add_scaled(Roots::at(kEighth).re, Roots::rest(kEighth).re, -diagonal, a);
    a = add_scaled(Roots::at(kEighth).re, Roots::rest(kEighth).re, diagonal, a);
  } else {
    radix2(a, b, root<R, Sign, Roots>(k));
  }
}

// Decimation in time for a power of two: transforms the even and the odd inputs, and then
// join(size, k, a, b) makes outputs k and k + R/2 from output k of each half.
template <int R, class Real, class Join>
__device__ __forceinline__ void radix2_recursion(Complex<Real> (&v)[R], Join join) {
  if constexpr (R > 1) {
    Complex<Real> even[R / 2];
    Complex<Real> odd[R / 2];
#pragma unroll
    for (int k = 0; k < R / 2; ++k) {
      even[k] = v[2 * k];
      odd[k] = v[2 * k + 1];
    }
    radix2_recursion(even, join);
    radix2_recursion(odd, join);
#pragma unroll
    for (int k = 0; k < R / 2; ++k) {
      join(Constant<R>{}, k, even[k], odd[k]);
      v[k] = even[k];
      v[k + R / 2] = odd[k];
    }
  }
}

// The butterfly of radix 3 or 5. Inputs j and R-j enter only as their sum and their difference.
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
      const int at = j * k % R * (Roots::kOrder / R);
      even = add_scaled(Roots::at(at).re, Roots::rest(at).re, sums[j - 1], even);
      odd = j == 1
                ? multiply_add(Roots::at(at).im, differences[0],
                               Roots::rest(at).im == 0 ? odd : Roots::rest(at).im * differences[0])
                : add_scaled(Roots::at(at).im, Roots::rest(at).im, differences[j - 1], odd);
    }
    v[k] = even + times_i<Sign>(odd);
    v[R - k] = even - times_i<Sign>(odd);
  }
}

// The factor to split off a composite radix: a whole prime power if `r` has several primes, because
// coprime factors need no twiddles (Good-Thomas).
constexpr int first_factor(int r) {
  int prime = 2;
  while (r % prime != 0) ++prime;
  int power = prime;
  while (r % (power * prime) == 0) power *= prime;
  return power < r ? power : prime;
}

template <int R, int Sign, class Roots, class Real>
__device__ __forceinline__ void butterfly(Complex<Real> (&v)[R]);

// A butterfly of radix R = A B, as B butterflies of radix A and then A of radix B.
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
      rows[a][b] = kCoprime || a * b == 0 ? column[a] : column[a] * root<R, Sign, Roots>(a * b);
  }
#pragma unroll
  for (int a = 0; a < kA; ++a) butterfly<kB, Sign, Roots>(rows[a]);
#pragma unroll
  for (int k = 0; k < R; ++k) v[k] = rows[k % kA][kCoprime ? k % kB : k / kA];
}

template <int R, int Sign, class Roots, class Real>
__device__ __forceinline__ void butterfly(Complex<Real> (&v)[R]) {
  if constexpr (is_power_of_two(R)) {
    radix2_recursion(v, [](auto level, int k, Complex<Real>& a, Complex<Real>& b) {
      radix2<decltype(level)::kValue, Sign, Roots>(a, b, k);
    });
  } else if constexpr (R == 3 || R == 5) {
    odd_prime_butterfly<R, Sign, Roots>(v);
  } else {
    composite_butterfly<R, Sign, Roots>(v);
  }
}

// The butterfly of v[j] exp(Sign 2 pi i j f / R), for a fraction f. twiddle(i) is what
// twiddle_tables.cpp lists, with that sign. A power of two merges the twiddles with its own
// factors, which saves a tenth of the arithmetic and half of the loads.
template <int R, int Sign, class Roots, class Real, class Twiddle>
__device__ __forceinline__ void twiddled_butterfly(Complex<Real> (&v)[R], Twiddle twiddle) {
  if constexpr (is_power_of_two(R)) {
    radix2_recursion(v, [&](auto level, int k, Complex<Real>& a, Complex<Real>& b) {
      constexpr int kQuarter = decltype(level)::kValue / 4;
      const bool rotates = kQuarter > 0 && k >= kQuarter;
      radix2(a, b, rotates ? times_i<Sign>(twiddle(k)) : twiddle(kQuarter + k));
    });
  } else {
#pragma unroll
    for (int j = 1; j < R; ++j) v[j] = v[j] * twiddle(j - 1);
    butterfly<R, Sign, Roots>(v);
  }
}

}  // namespace quench::device

// SIMD vectors whose lanes hold the same point of neighbouring lines, and the run-time choice of
// their width.
#pragma once

#include <complex>
#include <cstddef>

namespace quench::cpu {

template <int Width>
struct Lanes {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from an alias in a template
  typedef double Vector __attribute__((vector_size(Width * sizeof(double)), may_alias));
  static constexpr int kWidth = Width;

  Vector re;
  Vector im;

  Lanes operator+(const Lanes& other) const { return {re + other.re, im + other.im}; }
  Lanes operator-(const Lanes& other) const { return {re - other.re, im - other.im}; }
  Lanes operator-() const { return {-re, -im}; }
  Lanes operator*(double factor) const { return {re * factor, im * factor}; }
  Lanes operator*(const std::complex<double>& w) const {
    return {re * w.real() - im * w.imag(), re * w.imag() + im * w.real()};
  }

  // This value times Sign * i.
  template <int Sign>
  [[nodiscard]] Lanes times_i() const {
    return Sign > 0 ? Lanes{-im, re} : Lanes{im, -re};
  }
};

#ifdef __x86_64__
#define QUENCH_WITH(features) __attribute__((target(features), flatten))
inline int widest_lanes() {
  if (__builtin_cpu_supports("avx512f")) return 8;
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? 4 : 2;
}
#else
#define QUENCH_WITH(features)
inline int widest_lanes() { return 2; }
#endif

template <class Work>
QUENCH_WITH("avx512f,fma")
void on_eight_lanes(std::byte* data, const Work& work) {
  work(reinterpret_cast<Lanes<8>*>(data));
}

template <class Work>
QUENCH_WITH("avx2,fma")
void on_four_lanes(std::byte* data, const Work& work) {
  work(reinterpret_cast<Lanes<4>*>(data));
}

template <class Work>
QUENCH_WITH("sse2")
void on_two_lanes(std::byte* data, const Work& work) {
  work(reinterpret_cast<Lanes<2>*>(data));
}

#undef QUENCH_WITH

// Calls work(data as Lanes<width>*), compiled for the instruction set that has vectors of that
// width. `width` must not exceed widest_lanes().
template <class Work>
void on_lanes(int width, std::byte* data, const Work& work) {
  if (width == 8) {
    on_eight_lanes(data, work);
  } else if (width == 4) {
    on_four_lanes(data, work);
  } else {
    on_two_lanes(data, work);
  }
}

}  // namespace quench::cpu

// Complex arithmetic for device code. <cuda/std/complex> would add a second to every compilation.
#pragma once

namespace quench::device {

template <class Real>
struct alignas(2 * sizeof(Real)) Complex {
  Real re, im;
};

template <class Real>
__device__ __forceinline__ Complex<Real> operator+(Complex<Real> a, Complex<Real> b) {
  return {a.re + b.re, a.im + b.im};
}

template <class Real>
__device__ __forceinline__ Complex<Real> operator-(Complex<Real> a, Complex<Real> b) {
  return {a.re - b.re, a.im - b.im};
}

template <class Real>
__device__ __forceinline__ Complex<Real> operator-(Complex<Real> a) {
  return {-a.re, -a.im};
}

template <class Real>
__device__ __forceinline__ Complex<Real> operator*(Complex<Real> a, Complex<Real> b) {
  return {fma(a.re, b.re, -(a.im * b.im)), fma(a.re, b.im, a.im * b.re)};
}

template <class Real>
__device__ __forceinline__ Complex<Real> operator*(Real a, Complex<Real> b) {
  return {a * b.re, a * b.im};
}

// a b + c
template <class Real>
__device__ __forceinline__ Complex<Real> multiply_add(Real a, Complex<Real> b, Complex<Real> c) {
  return {fma(a, b.re, c.re), fma(a, b.im, c.im)};
}

template <class Real>
__device__ __forceinline__ Complex<Real> multiply_add(Complex<Real> a, Complex<Real> b,
                                                      Complex<Real> c) {
  return multiply_add(a.re, b, multiply_add(a.im, Complex<Real>{-b.im, b.re}, c));
}

template <class Real>
__device__ __forceinline__ Complex<Real> conj(Complex<Real> a) {
  return {a.re, -a.im};
}

// Sign * i * a
template <int Sign, class Real>
__device__ __forceinline__ Complex<Real> times_i(Complex<Real> a) {
  return Sign > 0 ? Complex<Real>{-a.im, a.re} : Complex<Real>{a.im, -a.re};
}

}  // namespace quench::device

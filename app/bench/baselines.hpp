// Conventional implementations of a step on one rank, with which the benchmark compares Quench's.
#pragma once

#include <memory>

#include "solvers/problem/problem.hpp"

namespace quench::app {

class Baseline {
 public:
  virtual ~Baseline() = default;

  virtual void advance(Index steps) = 0;
};

// make_cufft_step and make_fftw_step give split steps in a periodic box with a static trap. `psi`
// must outlive them.
//
//   psi = inverse_fft(Kx Ky Kz fft(psi)),   psi = exp(-i dt (V + g |psi|^2)) psi

// The cuFFT step has two in-place transforms of the whole field by the back end's library, and two
// kernels that read nothing from memory but the field.
std::unique_ptr<Baseline> make_cufft_step(const Problem& problem, Domain& domain, Field& psi);

// The FFTW step has measured, threaded plans for the whole field, and plain OpenMP loops. `psi`
// must be in host memory and in double precision.
std::unique_ptr<Baseline> make_fftw_step(const Problem& problem, Field& psi);

// Euler's step for a uniform material as one vectorised OpenMP loop, in double precision, on arrays
// of its own whose halos stay 0.
std::unique_ptr<Baseline> make_heat_loop(const Grid& grid);

// Steps the benchmark's Gray-Scott deck by the kernel of gray_scott.cuh, on the state's own fields.
// Returns null unless the back end is a GPU and the problem suits that kernel.
std::unique_ptr<Baseline> make_gray_scott(const Problem& problem, Domain& domain,
                                          std::span<Field* const> fields);

}  // namespace quench::app

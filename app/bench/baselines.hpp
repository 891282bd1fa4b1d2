// The split step as it is usually written, for one rank and a periodic box with a static trap:
//
//   psi = inverse_fft(Kx Ky Kz fft(psi)),   psi = exp(-i dt (V + g |psi|^2)) psi
//
// Each steps the field that it is given, which must outlive it.
#pragma once

#include <memory>

#include "solvers/problem.hpp"

namespace quench::app {

class Baseline {
 public:
  virtual ~Baseline() = default;

  virtual void advance(Index steps) = 0;
};

// Two in-place transforms of the whole field by the back end's library, and two kernels that read
// nothing from memory but the field.
std::unique_ptr<Baseline> make_cufft_step(const Problem& problem, Domain& domain, Field& psi);

// FFTW's measured, threaded plans for the whole field, and plain OpenMP loops. `psi` must be in
// host memory and in double precision.
std::unique_ptr<Baseline> make_fftw_step(const Problem& problem, Field& psi);

}  // namespace quench::app

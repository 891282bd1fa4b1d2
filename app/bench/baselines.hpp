// Conventional implementations of a step on one rank, with which the benchmark compares Quench's.
#pragma once

#include "app/bench/timing.hpp"

namespace quench::app {

// time_cufft_step and time_fftw_step time split steps of `psi` in a periodic box with a static
// trap.
//
//   psi = inverse_fft(Kx Ky Kz fft(psi)),   psi = exp(-i dt (V + g |psi|^2)) psi

// The cuFFT step has two in-place transforms of the whole field by the back end's library, and two
// kernels that read nothing from memory but the field.
Timing time_cufft_step(const Problem& problem, Domain& domain, Field& psi);

// The FFTW step has measured, threaded plans for the whole field, and plain OpenMP loops. `psi`
// must be in double precision.
Timing time_fftw_step(const Problem& problem, Backend& cpu, Field& psi);

// Times Euler's step for a uniform material as one vectorised OpenMP loop, in double precision, on
// arrays of its own whose halos stay 0.
Timing time_heat_loop(const Grid& grid, Backend& cpu);

// Returns a function that takes so many steps of the benchmark's Gray-Scott deck by the kernel of
// gray_scott.cuh, on the state's own fields. It is empty unless the back end is a GPU and the
// problem suits that kernel.
std::function<void(Index)> make_gray_scott(const Problem& problem, Domain& domain,
                                           std::span<Field* const> fields);

}  // namespace quench::app

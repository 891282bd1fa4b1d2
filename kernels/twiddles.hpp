// The twiddle factors that the CPU's and the GPU's transforms share.
#pragma once

#include <complex>
#include <vector>

#include "kernels/base/block.hpp"

namespace quench {

// exp(-2 pi i k / n), correctly rounded, and exact at the quarter turns.
std::complex<double> root_of_unity(Index k, Index n);

// The fused sweeps take a sine transform of length n from a Fourier transform of the same length
// (Makhoul's method):
//
//   1. Reorder the line into points 0, 2, 4, ..., then minus the odd points, backwards.
//   2. Transform it into bins V.
//   3. Mode n-1-k is u_k V_k + conj(u_k) V_(n-k), and V_0 for k = 0.
//
// Step 3 is unitary. Its inverse is V_k = conj(u_k) (mode(n-1-k) - i mode(k-1)).
// This gives u_k = exp(-i pi k / 2n) / sqrt(2) for k from 0 to n-1.
std::vector<std::complex<double>> sine_mixing_factors(Index n);

}  // namespace quench

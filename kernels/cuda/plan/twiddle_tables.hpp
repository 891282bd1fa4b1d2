#pragma once

#include <complex>
#include <vector>

#include "kernels/cuda/plan/sweep_plan.hpp"

namespace quench::cuda {

// exp(-2 pi i k / n), exactly representable in the given precision. Of the floats around it, the
// pair nearest to the unit circle: an inverse transform undoes an error in the angle, but doubles
// one in the modulus. `excess` is an error in the squared modulus that it should cancel.
std::complex<double> rounded_root(Index k, Index n, Precision precision, double excess = 0);

// The bytes of the table that LineFft reads: each stage's forward and inverse, then the sine
// transform's.
std::vector<std::byte> twiddle_table(const SweepPlan& plan, Basis basis, Precision precision);

}  // namespace quench::cuda

// The twiddle factors that a fused sweep loads, rounded so that the norm does not drift.
#pragma once

#include <complex>
#include <vector>

#include "kernels/cuda/plan/sweep_plan.hpp"

namespace quench::cuda {

// exp(-2 pi i k / n), exactly representable in the given precision. In single precision it is the
// pair of neighbouring floats that is nearest to the unit circle, because an inverse transform
// undoes an error in the angle but doubles one in the modulus. `excess` is an earlier error in the
// squared modulus that the root should cancel.
std::complex<double> rounded_root(Index k, Index n, Precision precision, double excess = 0);

// The bytes of the table that LineFft reads: each stage's forward and inverse twiddles, and then
// the sine transform's.
std::vector<std::byte> twiddle_table(const SweepPlan& plan, Basis basis, Precision precision);

}  // namespace quench::cuda

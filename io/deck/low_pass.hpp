// A spectral low-pass filter, for noise(k_max).
#pragma once

#include <array>

#include "kernels/formula/expr.hpp"

namespace quench::io {

// Evaluates a formula of the indices on a periodic box, and removes its wavenumbers above `k_max`.
// The work is done on the host, so the result is the same for every device and rank.
formula::LookupTable low_pass_filtered(const Expr& formula, const Index3& points,
                                       const std::array<double, kAxes>& lengths, double k_max);

}  // namespace quench::io

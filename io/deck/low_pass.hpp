#pragma once

#include <array>

#include "kernels/formula/expr.hpp"

namespace quench::io {

// A static formula of the indices on a periodic box, without its wavenumbers above `k_max`. It is
// worked out on the host, so it is the same for every device and rank.
formula::LookupTable low_pass_filtered(const formula::Expr& formula, const Index3& points,
                                       const std::array<double, kAxes>& lengths, double k_max);

}  // namespace quench::io

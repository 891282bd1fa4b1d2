#include "solvers/gpe/core/nonlocal_kernel.hpp"

#include <cmath>
#include <numbers>

#include "kernels/formula/multipliers.hpp"

namespace quench::gpe {

// The symbol is even, so a mirror is as good as its complement, and the first uneven axis needs
// none. A Nyquist mode is as much left-moving as right-moving, and takes the mean of both.
NonlocalKernel::NonlocalKernel(const Stage& stage, const Formula& symbol, CoefficientCache& cache)
    : uneven_(formula::uneven_axes(symbol.value)) {
  const Convolution convolution(stage.grid, isolated_axes(stage));
  const AxisSet free = convolution.mirrors() ? uneven_ & (uneven_ - 1) : 0;
  for (AxisSet mirrored = 0; mirrored <= kAllAxes; ++mirrored) {
    if ((mirrored & ~free) != 0) continue;
    WaveVector modes = convolution.modes();
    for (const int axis : axes_in(mirrored)) modes.k[axis] = -modes.k[axis];
    Expr transform = modes.value_of(symbol.value).re;
    if (const AxisSet aliased = uneven_ & ~isolated_axes(stage); aliased != 0) {
      for (const int axis : axes_in(aliased))
        modes.k[axis] = select(modes.is_nyquist[axis], -modes.k[axis], modes.k[axis]);
      transform = (transform + modes.value_of(symbol.value).re) / 2;
    }
    // A costly symbol is stored whatever the budget, since it may also cancel in single precision.
    const Index before = cache.bytes();
    const Index fields = std::ssize(cache.layouts());
    cache.allow_fields(fields);
    transforms_[mirrored] = cache.cached(transform);
    if (cache.bytes() == before) cache.allow_fields(-fields);
  }
}

const Expr& NonlocalKernel::transform(AxisSet mirrored) const {
  const auto found = transforms_.find(mirrored & uneven_);
  return found != transforms_.end() ? found->second : transforms_.at(~mirrored & uneven_);
}

double symbol_at(const Expr& symbol, const std::array<double, kAxes>& k) {
  return WaveVector{{k[0], k[1], k[2]}}.value_of(symbol).re.constant();
}

// A wave grows once hbar^2 k^2 / 4m + n U(k) < 0, so the first to do so has the least U / k^2.
std::optional<double> roton_wavenumber(const Expr& symbol, const Grid& grid) {
  constexpr double kRatio = 1.03;
  int axis = 0;
  for (int other = 1; other < grid.dimensions; ++other) {
    if (grid.length(other) > grid.length(axis)) axis = other;
  }
  const double longest = 0.5 / grid.length(axis);
  const double shortest = std::numbers::pi / grid.spacing(axis);
  double least = 0;
  double roton = longest;
  for (std::array<double, kAxes> k{}; (k[axis] = std::max(k[axis] * kRatio, longest)) < shortest;) {
    const double softness = symbol_at(symbol, k) / (k[axis] * k[axis]);
    if (!(softness < least)) continue;
    least = softness;
    roton = k[axis];
  }
  if (roton == longest || roton * kRatio >= shortest) return std::nullopt;
  return roton;
}

}  // namespace quench::gpe

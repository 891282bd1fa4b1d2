#include "solvers/gpe/ground_state/imprint.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "solvers/gpe/core/arguments.hpp"

namespace quench::gpe {

Moments moments_of(Domain& domain, std::span<Field* const> psi) {
  constexpr ResultName kFirst{"first_moment"};
  constexpr ResultName kSecond{"second_moment"};
  const int dimensions = domain.grid().dimensions;
  const Expr n = total_density(loads(kPsi, static_cast<int>(psi.size())));
  KernelSpec spec{"moments", {}, {sum_of(kNorm, n)}};
  for (int axis = 0; axis < dimensions; ++axis) {
    spec.reductions.push_back(sum_of(kFirst[axis], Expr::coordinate(axis) * n));
    spec.reductions.push_back(sum_of(kSecond[axis], square(Expr::coordinate(axis)) * n));
  }
  const Results sums = GridKernel(domain, spec).run({kPsi, psi}).results();
  Moments moments;
  for (int axis = 0; axis < dimensions && sums[kNorm] > 0; ++axis) {
    const double mean = moments.centre[axis] = sums[kFirst[axis]] / sums[kNorm];
    moments.width[axis] = std::sqrt(std::max(sums[kSecond[axis]] / sums[kNorm] - mean * mean, 0.0));
  }
  return moments;
}

// psi *= w / sqrt(|w|^2 + core^2), where w = x + i y is measured from the vortex.
void imprint_vortices(Domain& domain, std::span<const std::complex<double>> positions, double core,
                      double sense, Field& psi) {
  constexpr ScalarArg kAtX{"at_x"};
  constexpr ScalarArg kAtY{"at_y"};
  constexpr ScalarArg kCore2{"core2"};
  const Value offset(Expr::coordinate(0) - kAtX,
                     (Expr::coordinate(1) - kAtY) * std::copysign(1.0, sense));
  const Value imprinted = kPsi.value() * offset / sqrt(Value(abs_squared(offset) + kCore2));
  GridKernel add_vortex(domain, KernelSpec{"imprint_vortex", {{kPsi, imprinted}}});
  for (const std::complex<double>& at : positions)
    add_vortex.run({{kPsi, psi}, {kAtX, at.real()}, {kAtY, at.imag()}, {kCore2, core * core}});
}

void imprint_pattern(Domain& domain, const Pattern& pattern, Field& psi) {
  // The pattern's numbers are given at run time, so that one kernel serves all patterns.
  constexpr ScalarArg kNumbers{"pattern"};
  std::vector<double> numbers;
  const auto given = [&](double value) {
    numbers.push_back(value);
    return Expr(kNumbers[std::ssize(numbers) - 1]);
  };
  const std::vector<int> axes = axes_in(domain.grid().long_axes());
  std::array<Expr, kAxes> d;
  Expr s2 = 0;
  for (const int axis : axes) {
    const double width = std::max(pattern.about.width[axis], domain.grid().spacing(axis));
    d[axis] = Expr::coordinate(axis) - given(pattern.about.centre[axis]);
    s2 = s2 + square(d[axis] * given(1 / width)) / static_cast<double>(axes.size());
  }
  const auto phase_of = [&](const Vector& k, double shift) {
    Expr phase = given(shift);
    for (const int axis : axes) phase = phase + given(k[axis]) * d[axis];
    return phase * std::numbers::inv_pi;
  };
  Expr exponent = given(pattern.shell) * min(s2, 4);
  for (const auto& [height, k, shift] : pattern.waves) {
    const Expr wave = Expr::apply(Op::kCosPi, phase_of(k, shift));
    exponent = exponent + given(height) * wave;
  }
  const Value factor =
      unit_phase(phase_of(pattern.momentum, pattern.phase)) * Expr::apply(Op::kExp, exponent);
  GridKernel(domain, KernelSpec{"imprint_pattern", {{kPsi, kPsi.value() * factor}}})
      .run({{kPsi, psi}, {kNumbers, numbers}});
}

}  // namespace quench::gpe

#include "solvers/gpe/modes/soft_directions.hpp"

#include <algorithm>
#include <cmath>

namespace quench::gpe {

SoftDirections::SoftDirections(Lobpcg& lobpcg, double flat, double least)
    : lobpcg_(lobpcg), flat_(flat), least_(least) {
  lobpcg.add_random(kLeastGuards + 1, false);
}

double SoftDirections::next_curvature() const {
  return soft_ < std::ssize(values_) ? values_.back() : 1;
}

double SoftDirections::shift() const {
  return values_.empty() ? 0 : std::max(-1.5 * values_.front(), 0.0) + 0.1 * next_curvature();
}

// Nothing softer is left once the first direction of positive curvature has converged. Only signs
// matter here, and an eigenvalue errs by the squared residual over its distance from the rest.
bool SoftDirections::iterate() {
  constexpr double kRelativeResidual = 1e-2;
  const auto [values, vectors] =
      dense::symmetric_eigenpairs(lobpcg_.project(shift(), false).hessian);
  soft_ = (values.array() < flat_).count();
  const Index block = std::min(values.size(), soft_ + std::max(kLeastGuards, soft_ / 4));
  values_.assign(values.begin(), values.begin() + block);
  const double near_zero = std::max(least_, 0.1 * std::sqrt(flat_ * next_curvature()));
  std::vector<RitzVector> wanted;
  wanted.reserve(block);
  for (Index i = 0; i < block; ++i) {
    wanted.push_back(
        {vectors.col(i), values[i], std::max(kRelativeResidual * std::fabs(values[i]), near_zero)});
  }
  const std::vector<double> residuals = lobpcg_.keep(wanted);

  bool is_done = soft_ < block || block == lobpcg_.algebra().dimension();
  for (Index i = 0; i < std::min(soft_ + 1, block); ++i)
    is_done = is_done && residuals[i] <= wanted[i].tolerance;
  if (!is_done && block < soft_ + kLeastGuards) lobpcg_.add_random(kLeastGuards, false);
  return is_done && !starts_again();
}

// A degenerate level shows only as many of its directions as there were random vectors. So where it
// may have more, fresh ones replace the guards, until they find nothing new.
bool SoftDirections::starts_again() {
  if (soft_ <= certain_) return false;
  certain_ = soft_;
  lobpcg_.truncate(soft_);
  lobpcg_.add_random(std::max(kLeastGuards, soft_ / 4), false);
  return true;
}

}  // namespace quench::gpe

#include "solvers/gpe/modes/mode_search.hpp"

#include <algorithm>
#include <cmath>

#include "solvers/gpe/modes/symmetries.hpp"

namespace quench::gpe {
namespace {

// The number of pairs that hold the first so many real vectors.
Index pairs_holding(std::span<const RitzPair> pairs, Index vectors) {
  Index count = 0;
  while (count < std::ssize(pairs) && vectors > 0) vectors -= pairs[count++].dimension();
  return count;
}

// The number of pairs for so many modes, and for any more of the last one's level, since a level's
// modes are sorted among themselves.
Index count_wanted(std::span<const RitzPair> pairs, Index modes) {
  constexpr double kNearlyEqual = 1e-3;
  Index count = pairs_holding(pairs, 2 * modes);
  if (count == 0) return 0;
  const double last = std::abs(pairs[count - 1].value);
  while (count < std::ssize(pairs) && std::abs(pairs[count].value) < last * (1 + kNearlyEqual))
    ++count;
  return count;
}

// The number of modes up to the last whose energy is not positive. A growing mode has none.
Index count_up_to_last_anomalous(std::span<const RitzPair> pairs, const Matrix& hessian) {
  constexpr double kRounding = 1e-10;
  const ComplexMatrix energy = hessian.cast<Complex>();
  Index up_to_last = 0;
  for (Index vectors = 0; const RitzPair& pair : pairs) {
    vectors += pair.dimension();
    if (pair.vector.dot(energy * pair.vector).real() < kRounding) up_to_last = vectors;
  }
  return (up_to_last + 1) / 2;
}

}  // namespace

ModeSearch::ModeSearch(Lobpcg& lobpcg, Settings settings)
    : lobpcg_(lobpcg), settings_(std::move(settings)) {
  lobpcg.add_random(block_for(settings_.count) / 2, true);
}

void ModeSearch::widen(Index count) {
  lobpcg_.add_random((block_for(count) - block_for(settings_.count)) / 2, true);
  settings_.count = count;
  has_converged_ = false;
}

// A mode that is far slower than the others, as at a transition, would be held up by rounding.
double ModeSearch::measure_of(Complex lambda) const {
  constexpr double kLeastShare = 0.1;
  return std::max(std::abs(lambda), kLeastShare * settings_.scale);
}

double ModeSearch::fastest_growth() const {
  double fastest = 0;
  for (const RitzPair& pair : pairs_) fastest = std::max(fastest, pair.value.real());
  return fastest;
}

// For lambda = a + i b, A p = J (a p - b q) and A q = J (a q + b p). The tolerance leaves room for
// mixing the vectors of a level.
std::vector<RitzVector> ModeSearch::real_vectors_of(std::span<const RitzPair> pairs) const {
  std::vector<RitzVector> vectors;
  for (const RitzPair& pair : pairs) {
    const Complex own = kI * pair.value.real();
    const double tolerance = settings_.tolerance * measure_of(pair.value) / 3;
    const Index p = std::ssize(vectors);
    if (pair.dimension() == 1) {
      vectors.push_back({pair.vector.real(), own, tolerance});
    } else {
      vectors.push_back({pair.vector.real(), own, tolerance, p + 1, -kI * pair.value.imag()});
      vectors.push_back({pair.vector.imag(), own, tolerance, p, kI * pair.value.imag()});
    }
  }
  return vectors;
}

void ModeSearch::iterate() {
  const Lobpcg::Projection projection = lobpcg_.project(settings_.shift, true);
  Matrix flat(projection.locked.rows(), settings_.flat.size());
  for (Index i = 0; i < flat.cols(); ++i) flat.col(i) = projection.locked.col(settings_.flat[i]);
  const Matrix adjoint = flat.transpose();
  flat = flat * dense::orthonormal_basis(adjoint * flat, kLeastNewShare);

  pairs_ = ritz_pairs(projection, flat, settings_.scale);
  up_to_last_anomalous_ = count_up_to_last_anomalous(pairs_, projection.hessian);
  pairs_.resize(pairs_holding(pairs_, block_for(settings_.count) - 1));
  if (!pairs_.empty()) settings_.scale = std::abs(pairs_.back().value);
  orthogonalise_levels(pairs_, projection.times_i, degeneracy());
  const std::vector<RitzVector> vectors = real_vectors_of(pairs_);
  const std::vector<double> residuals = lobpcg_.keep(vectors);
  pairs_.resize(count_wanted(pairs_, settings_.count));

  Index wanted = 0;
  for (const RitzPair& pair : pairs_) wanted += pair.dimension();
  Index converged = 0;
  residual_ = 0;
  for (Index next = 0; RitzPair & pair : pairs_) {
    pair.vector = Eigen::VectorXcd::Zero(wanted);
    double square = 0;
    for (Index part = 0; part < pair.dimension(); ++part, ++next) {
      pair.vector[next] = part == 0 ? 1 : kI;
      square += residuals[next] * residuals[next];
      if (residuals[next] <= vectors[next].tolerance) ++converged;
    }
    residual_ = std::max(residual_, std::sqrt(square) / measure_of(pair.value));
  }
  has_converged_ = converged == wanted;
  note_progress(converged);
}

void ModeSearch::note_progress(Index converged) {
  ++idle_iterations_;
  if (converged <= most_converged_ && residual_ > best_residual_ / 2) return;
  most_converged_ = std::max(most_converged_, converged);
  best_residual_ = residual_;
  idle_iterations_ = 0;
}

}  // namespace quench::gpe

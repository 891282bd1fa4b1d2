#include "solvers/gpe/modes/chemical_potentials.hpp"

#include "solvers/dense/eigenproblems.hpp"

namespace quench::gpe {
namespace {

// An orthonormal basis of the lists of mu for which H looks the same at all times. Coupling needs
// mu_a = mu_b, and spin exchange needs mu_1 + mu_3 = 2 mu_2.
dense::Matrix allowed_potentials(const Model& model) {
  const int count = model.components();
  dense::Matrix violation = dense::Matrix::Zero(count, count);
  const auto require_zero = [&](const dense::Matrix& weights) {
    violation += weights * weights.transpose();
  };
  const dense::Matrix unit = dense::Matrix::Identity(count, count);
  for (int a = 0; a < count; ++a) {
    for (int b = 0; b < a; ++b) {
      if (!model.coupling[a][b].value.is(0)) require_zero(unit.col(a) - unit.col(b));
    }
  }
  if (!real(model.spin_exchange).is(0)) require_zero(unit.col(0) + unit.col(2) - 2 * unit.col(1));
  const auto [violations, directions] = dense::symmetric_eigenpairs(violation);
  return directions.leftCols((violations.array() < 1e-9).count());
}

}  // namespace

std::vector<double> fit_chemical_potentials(const Model& model, std::span<const double> psi_psi,
                                            std::span<const double> psi_h_psi, double negligible) {
  constexpr double kNearlyEmpty = 1e-4;  // shares of the norm
  constexpr double kEmpty = 1e-14;
  const Eigen::Map<const Eigen::VectorXd> norms(psi_psi.data(), std::ssize(psi_psi));
  const Eigen::Map<const Eigen::VectorXd> energies(psi_h_psi.data(), std::ssize(psi_h_psi));
  const double mean = energies.sum() / norms.sum();
  const Eigen::VectorXd shares = norms / norms.sum();
  const Eigen::VectorXd misfit = energies / norms.sum() - mean * shares;

  const dense::Matrix allowed = allowed_potentials(model);
  const dense::Matrix weighted = shares.asDiagonal() * allowed;
  const auto [weights, axes] = dense::symmetric_eigenpairs(allowed.transpose() * weighted);
  const dense::Matrix directions = allowed * axes;
  Eigen::VectorXd mu = Eigen::VectorXd::Constant(norms.size(), mean);
  for (Index i = 0; i < weights.size(); ++i) {
    if (weights[i] < kEmpty) continue;
    const double change = directions.col(i).dot(misfit) / weights[i];
    if (weights[i] > kNearlyEmpty || std::fabs(change) * std::sqrt(weights[i]) > negligible)
      mu += change * directions.col(i);
  }
  return {mu.begin(), mu.end()};
}

}  // namespace quench::gpe

#include "solvers/gpe/core/norms.hpp"

#include <cmath>
#include <numeric>

#include "solvers/gpe/core/arguments.hpp"

namespace quench::gpe {
namespace {

constexpr ScalarArg kFactor{"factor"};

double total_of(std::span<const double> values) {
  return std::reduce(values.begin(), values.end());
}

// The norms are weighted by x, 1 and 1/x, as a field along z would weight them in imaginary time.
std::vector<double> magnetizing_weights(double share, std::span<const double> norms) {
  const double most = norms[share >= 0 ? 0 : 2] / total_of(norms);
  const double middle = norms[1] / total_of(norms);
  const double least = norms[share >= 0 ? 2 : 0] / total_of(norms);
  const double m = std::fabs(share);
  if (m == 0 && most * least == 0) return {0, 1, 0};
  const double x =
      (m * middle + std::sqrt(m * m * middle * middle + 4 * (1 - m * m) * most * least)) /
      (2 * (1 - m) * most);
  return share >= 0 ? std::vector{x, 1.0, 1 / x} : std::vector{1 / x, 1.0, x};
}

}  // namespace

Normalizer::Normalizer(Domain& domain)
    : cell_volume_(domain.grid().cell_volume()),
      members_(domain.members()),
      factor_(domain, kFactor),
      measuring_(domain, KernelSpec{"norm", {}, {sum_of(kNorm, abs_squared(kPsi.value()))}}),
      scaling_(domain, KernelSpec{"normalize", {{kPsi, kPsi.value() * factor_[0]}}}) {}

ByMember<Normalizer::ByComponent> Normalizer::norms_of_members(std::span<Field* const> psi) {
  ByMember<ByComponent> all(members_);
  for (Field* field : psi) {
    const Results sums = measuring_.run({kPsi, field}).results();
    for (Index member = 0; member < members_; ++member)
      all[member].push_back(sums.of(member)[kNorm] * cell_volume_);
  }
  return all;
}

void Normalizer::scale(std::span<Field* const> psi,
                       std::span<const ByComponent> factors_of_members) {
  for (std::size_t a = 0; a < psi.size(); ++a) {
    for (Index member = 0; member < members_; ++member)
      factor_.value(member) = factors_of_members[member][a];
    scaling_.run({{kPsi, psi[a]}, factor_.bindings()});
  }
}

void Normalizer::meet(const Norms& constraints, std::span<Field* const> psi) {
  scale(psi, std::array{scales_to(constraints, norms(psi))});
}

std::vector<double> scales_to(const Norms& constraints, std::span<const double> norms) {
  std::vector<double> scales(norms.size(), 1);
  if (!constraints.each.empty()) {
    for (std::size_t a = 0; a < norms.size(); ++a)
      scales[a] =
          constraints.each[a] > 0 ? std::sqrt(constraints.each[a]) / std::sqrt(norms[a]) : 0;
    return scales;
  }
  if (constraints.magnetization)
    scales = magnetizing_weights(*constraints.magnetization / constraints.total, norms);
  const double weighted = std::inner_product(norms.begin(), norms.end(), scales.begin(), 0.0);
  for (double& scale : scales) scale = std::sqrt(scale * constraints.total) / std::sqrt(weighted);
  return scales;
}

std::vector<double> multipliers(const Norms& constraints, std::span<const double> norms,
                                std::span<const double> overlaps) {
  const double total = total_of(norms);
  std::vector<double> all(norms.size(), total_of(overlaps) / total);
  for (std::size_t a = 0; a < constraints.each.size(); ++a)
    all[a] = norms[a] > 0 ? overlaps[a] / norms[a] : 0;
  if (!constraints.magnetization) return all;

  const double mean = (norms[0] - norms[2]) / total;
  const std::array deviations{1 - mean, -mean, -1 - mean};
  double variance = 0;
  double covariance = 0;
  for (std::size_t a = 0; a < deviations.size(); ++a) {
    variance += deviations[a] * deviations[a] * norms[a];
    covariance += deviations[a] * overlaps[a];
  }
  for (std::size_t a = 0; a < deviations.size() && variance > 0; ++a)
    all[a] += deviations[a] * covariance / variance;
  return all;
}

}  // namespace quench::gpe

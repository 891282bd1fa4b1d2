#include "solvers/gpe/evolution/stencil_lag.hpp"

#include <fmt/format.h>

#include <cmath>

#include "kernels/formula/neighbours.hpp"
#include "solvers/gpe/core/arguments.hpp"

namespace quench::gpe {
namespace {

constexpr ResultName kSquaredSlope{"squared_slope"};
constexpr ResultName kLostSlope{"lost_slope"};
constexpr ResultName kSquaredDensity{"squared_density"};
constexpr ResultName kSquaredChange{"squared_change"};

// The square of a difference of that order, which weights a long wave by (k h)^(2 order).
Expr squared_difference(const Value& psi, int axis, int order) {
  Value sum = 0;
  double weight = 1;
  for (int i = 0; i <= order; ++i) {
    sum = sum + weight * psi.each_part(
                             [&](const Expr& part) { return shifted(part, axis, i - order / 2); });
    weight *= -static_cast<double>(order - i) / (i + 1);
  }
  return abs_squared(sum);
}

}  // namespace

bool StencilLag::applies(const Stage& stage, const Model& model) {
  return stage.checks[Check::kSpectralTail] && stage.evolves() && stage.starts_smooth &&
         real(model.damping).is(0) && !draws_at_each_point(parts_of(model.coefficients()));
}

Reductions StencilLag::sums(const Stage& stage, const Model& model, const Values& psi,
                            const Values& h_psi) {
  constexpr std::array kErrorConstants{1.0 / 12, 1.0 / 90, 1.0 / 560};
  const int half_order = model.order / 2;
  Expr slope = 0;
  Expr lost = 0;
  Expr density = 0;
  Expr change = 0;
  for (std::size_t a = 0; a < psi.size(); ++a) {
    for (const int axis : axes_in(stage.grid.long_axes())) {
      const double scale = std::pow(stage.grid.spacing(axis), -2);
      slope = slope + scale * squared_difference(psi[a], axis, 1);
      lost = lost + scale * (half_order + 1) * kErrorConstants.at(half_order - 1) *
                        squared_difference(psi[a], axis, half_order + 1);
    }
    density = density + square(abs_squared(psi[a]));
    change = change + square((conj(psi[a]) * h_psi[a]).im * (2 / model.hbar));
  }
  return {sum_of(kSquaredSlope, slope), sum_of(kLostSlope, lost), sum_of(kSquaredDensity, density),
          sum_of(kSquaredChange, change)};
}

StencilLag::StencilLag(const Stage& stage, const Model& model, StencilKernel sums)
    : order_(model.order),
      time_independence_(parts_of(model.coefficients()), stage),
      sums_(std::move(sums)) {}

// A cloud that a changing Hamiltonian leads along does not fall behind, so the count starts anew.
void StencilLag::inspect(const Bindings& state, double elapsed, std::span<Numbers> memories,
                         std::span<std::vector<Finding>> findings) {
  constexpr double kWeight = 1e-3 / 0.04;  // the default threshold stops an error of 4%
  const Results results = sums_.run(state).results();
  Index member = 0;
  for (const auto& [slowness, rate] : results.each([](const MemberResults& sums) {
         return std::pair(sums[kLostSlope] / sums[kSquaredSlope],
                          std::sqrt(sums[kSquaredChange] / sums[kSquaredDensity]));
       })) {
    Numbers& memory = memories[member];
    const double before =
        std::exchange(memory.try_emplace("lag_until", elapsed).first->second, elapsed);
    double& lag = memory["lag"];
    if (std::isfinite(slowness)) lag += slowness * (elapsed - before);
    if (!time_independence_.holds(member, before, elapsed)) lag = 0;
    findings[member++].push_back(
        {Check::kSpectralTail, kWeight * lag * rate,
         fmt::format(
             "differences move psi too slowly, and its lag has put the density off by about "
             "{:.2g}. Use more points{}, or a split step",
             lag * rate, order_ < 6 ? ", a higher order" : "")});
  }
}

}  // namespace quench::gpe

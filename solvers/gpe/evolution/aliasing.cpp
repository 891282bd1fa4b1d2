#include "solvers/gpe/evolution/aliasing.hpp"

#include <fmt/format.h>

#include <complex>
#include <numbers>

#include "solvers/base/errors.hpp"
#include "solvers/gpe/core/arguments.hpp"

namespace quench::gpe {
namespace {

constexpr ResultName kSquares{"squared_densities"};  // by shift
constexpr int kShifts = 3;  // the fewest that give a wave's amplitude, whatever its phase

// A grid with more points than this along the axis does not alias.
double points_that_alias(const Grid& grid, int axis, double cutoff) {
  return 2 * cutoff * grid.length(axis) / std::numbers::pi;
}

// n^2 + sum_a n_a^2. The components count too, because the total n can be flat where they are not.
Expr squared_densities(const Values& psi) {
  Expr sum = square(total_density(psi));
  if (psi.size() == 1) return sum;
  for (const Expr& density : densities(psi)) sum = sum + square(density);
  return sum;
}

// The amplitude of the aliased wave, as a share of the interaction.
double aliased_share(const MemberResults& sums) {
  double total = 0;
  std::complex<double> wave = 0;
  for (int i = 0; i < kShifts; ++i) {
    const double sum = sums[kSquares[i]];
    total += sum;
    wave += sum * std::polar(2.0, 2 * std::numbers::pi * i / kShifts);
  }
  return total > 0 ? std::abs(wave) / total : 0;
}

}  // namespace

AliasingCheck::AliasingCheck(Domain& domain, const Stage& stage, const Model& model)
    : stage_(stage), model_(model) {
  if (!model.cutoff || !model.interacts() || !stage.evolves()) return;
  const Grid& grid = stage.grid;
  for (int axis = 0; axis < grid.dimensions; ++axis) {
    const auto points = static_cast<double>(grid.points[axis]);
    if (points == 1 || points > points_that_alias(grid, axis, *model.cutoff)) continue;
    // A Fourier series serves between walls too, since psi is 0 at both.
    const Value shift =
        formula::unit_phase(2 / (kShifts * points) * grid.waves(axis)) * (1 / points);
    SpectralPipeline pipeline(domain, "aliasing", nullptr, axis);
    pipeline.load(members(kPsi, model.components()));
    for (int i = 0; i < kShifts; ++i) {
      if (i > 0) pipeline.forward(axis).multiply(Values(model.components(), shift)).inverse(axis);
      pipeline.reduce({sum_of(kSquares[i], squared_densities(pipeline.carried()))});
    }
    pipelines_.emplace(axis, std::move(pipeline.end()));
  }
}

void AliasingCheck::run(const FieldSet& psi, double time) {
  // In a thermal gas the aliased share fluctuates about 0, by several per cent if it has few modes,
  // and the reservoir takes up momentum anyway.
  const double most = model_.is_stochastic() ? 0.2 : 0.01;
  for (auto& [axis, pipeline] : pipelines_) {
    const double share = std::ranges::max(pipeline.run({kPsi, psi}).results().each(aliased_share));
    if (!(share > most)) continue;
    const Grid& grid = stage_.grid;
    const double cutoff = model_.cutoff.value();
    throw NumericalError(fmt::format(
        "{0}: {1:.2g}% of the interaction is aliased along {2} at t = {3:g}, because gpe.cutoff = "
        "{4:g} is not below half of the grid's largest wavenumber. Use at least {5:.0f} points "
        "along {2}, or a cutoff below {6:.4g}",
        stage_.origin, 100 * share, kAxisNames[axis], time, cutoff,
        std::floor(points_that_alias(grid, axis, cutoff)) + 1,
        std::numbers::pi / (2 * grid.spacing(axis))));
  }
}

}  // namespace quench::gpe

#include "solvers/equations/barriers.hpp"

#include <fmt/format.h>

#include "kernels/formula/neighbours.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/exec/kernel.hpp"
#include "solvers/mesh/coordinates.hpp"
#include "solvers/operators/coefficient_jumps.hpp"
#include "solvers/operators/stencil_formulas.hpp"

namespace quench::equations {
namespace {

// The ratio of diffusivities that makes a barrier. A smaller one lets so much through that the
// ringing adds less than about 1e-3 of the field.
constexpr double kContrastOfBarrier = 50;

constexpr ResultName kLargestDiffusivity{"largest"};
constexpr ResultName kLargestAtBarrier{"at_barrier"};

// A coefficient's size as a formula of position and time. The fields take a value at which no usual
// law vanishes.
Expr size_in_material(const Expr& coefficient) {
  constexpr double kAnyValue = 0.618;
  return abs(Value(Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (is_operator(node.op()) || (node.uses().data && node.arguments().empty())) return kAnyValue;
    return std::nullopt;
  })(coefficient)));
}

KernelSpec measuring_barriers(const Stage& stage, const Expr& coefficient) {
  const CellCoordinates coordinates(stage.grid, stage.boundaries);
  const Expr here = coordinates.at_centre(size_in_material(coefficient));
  Expr at_barrier = 0;
  for (const int axis : axes_in(stage.grid.long_axes())) {
    const Expr next = shifted(here, axis, 1);
    const Expr larger = max(here, next);
    const Expr is_barrier = jumps_above(here, axis) * (1 - coordinates.edge(2 * axis + 1)) *
                            less(kContrastOfBarrier * min(here, next), larger);
    at_barrier = max(at_barrier, select(is_barrier, larger, 0));
  }
  return {
      "barriers", {}, {max_of(kLargestDiffusivity, here), max_of(kLargestAtBarrier, at_barrier)}};
}

}  // namespace

std::vector<Expr> jumping_diffusivities(const Value& rate) {
  const Expr paired = with_compact_pairs(rate.re + rate.im, kAllAxes);
  std::vector<Expr> all;
  for (const Expr& node : formula::post_order({&paired, 1})) {
    if (node.op() == Op::kDiffusion && may_jump(node.arguments()[1]))
      all.push_back(node.arguments()[1]);
  }
  return all;
}

// The measure is the jump over the largest value, so that the steep tail of an array passes.
void require_no_barriers(Domain& domain, const Stage& stage, const Model& model,
                         const Block& sample) {
  if (!stage.checks[Check::kSampling] || !stage.evolves()) return;
  for (const auto& [rate, origin] : model.rates) {
    for (const Expr& coefficient : jumping_diffusivities(rate)) {
      Kernel kernel(domain, measuring_barriers(stage, coefficient));
      for (const double position : {0.0, stage.end() / 2, stage.end()}) {
        const Results found = kernel.run_on(sample, stage.clock_at(position)).results();
        const double jump = found[kLargestAtBarrier] / found[kLargestDiffusivity];
        if (!stage.checks.is_exceeded(Check::kSampling, jump)) continue;
        throw InputError(stage.checks.message(
            origin, {Check::kSampling, jump,
                     fmt::format("a coefficient of diffusion jumps from {:.2g} to almost 0, and "
                                 "the spectral method leaks through such a barrier on any grid. "
                                 "Use method = \"stencil\"",
                                 found[kLargestAtBarrier])}));
      }
    }
  }
}

}  // namespace quench::equations

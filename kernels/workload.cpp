#include "kernels/workload.hpp"

#include <cmath>
#include <map>

#include "kernels/formula/neighbours.hpp"
#include "kernels/formula/program.hpp"

namespace quench {
namespace {

double bytes_in(const std::set<int>& slots, std::span<const ArrayType> arrays, AxisSet axes) {
  Index bytes = 0;
  for (const int slot : slots)
    bytes += (arrays[slot].axes & axes) == axes ? arrays[slot].element_bytes() : 0;
  return static_cast<double>(bytes);
}

double operations_in(const std::vector<Expr>& roots) {
  return formula::Program(formula::away_from_edges(roots)).cost();
}

}  // namespace

Workload workload_of(const StencilSpec& spec, AxisSet axes) {
  const std::vector<int> stored = spec.map.output_slots();
  return {bytes_in(slots_loaded(spec.roots()), spec.map.arrays, axes) +
              bytes_in({stored.begin(), stored.end()}, spec.map.arrays, axes),
          operations_in(spec.roots())};
}

Workload workload_of(std::span<const SweepSpec> sweeps, AxisSet axes) {
  constexpr double kForLevelOfTransform = 2.7;
  constexpr double kForComplexProduct = 4;
  std::map<int, double> read;  // the share of each slot's lines
  std::map<int, double> stored;
  double operations = 0;
  for (const SweepSpec& spec : sweeps) {
    bool at_modes = spec.starts_at_modes();
    for (const SweepSpec::Step& step : spec.steps) {
      at_modes ^= step.is_transform();
      const double share =
          at_modes ? static_cast<double>(spec.modes()) / static_cast<double>(spec.length) : 1;
      for (const int slot : slots_loaded(step.roots())) read[slot] = share;
      for (const int slot : step.slots) stored[slot] = share;
      operations += share * operations_in(step.roots());
      if (step.is_transform())
        operations += step.carried * kForLevelOfTransform * std::log2(spec.length);
      if (step.kind == SweepSpec::Step::Kind::kMultiply)
        operations += step.carried * kForComplexProduct;
    }
  }
  double bytes = 0;
  for (const auto* moved : {&read, &stored}) {
    for (const auto& [slot, share] : *moved)
      bytes += share * bytes_in({slot}, sweeps.front().arrays, axes);
  }
  return {bytes, operations};
}

}  // namespace quench

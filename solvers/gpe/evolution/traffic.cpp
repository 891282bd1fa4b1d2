#include "solvers/gpe/evolution/traffic.hpp"

#include "solvers/base/errors.hpp"
#include "solvers/gpe/evolution/propagator_reach.hpp"
#include "solvers/gpe/evolution/split_step.hpp"

namespace quench::gpe {
namespace {

// A substep takes psi to the other layout, or with a cutoff there and back. Long-range convolutions
// go there and back too. Damping doubles them, and so does taking each half of a substep by itself.
int transposes_in_substep(const Stage& stage, const Model& model) {
  return model.components() * (model.cutoff ? 2 : 1) +
         2 * LongRange::transposed_fields(stage, model) * (real(model.damping).is(0) ? 1 : 2) *
             (LongRange::adds_over_time(model) ? 1 : 2);
}

// The sweep at a reversal serves two substeps, unless the potential's integrals cut it in two.
double exchanges_in_substep(const Grid& grid, const Model& model, int axis) {
  Integrals integrals(grid);
  static_cast<void>(model.loading(integrals));
  const bool is_middle = axis == 1 && grid.long_axes() == kAllAxes;
  return model.components() * (is_middle || integrals.varies() ? 1 : 0.5);
}

}  // namespace

std::vector<Traffic> split_step_traffic(const Stage& stage, const Model& model, Precision precision,
                                        int ranks) {
  const Grid& grid = stage.grid;
  // An adaptive step is two of the method's.
  const double bytes_of_point =
      static_cast<double>(ArrayType{kComplex, precision}.element_bytes() *
                          std::ssize(SplitStep::substep_shares(stage, model))) *
      (stage.is_adaptive() ? 2 : 1);
  const Decomposition slabs = Decomposition::in_slabs(grid.points, ranks);
  const Traffic transposing{model.method == Method::kSplitStep4 ? "split_step4" : "split_step",
                            slabs.ranks(),
                            bytes_of_point * transposes_in_substep(stage, model) *
                                static_cast<double>(slabs.points_in_transpose())};
  if (model.has_long_range() || model.cutoff || model.method != Method::kSplitStep)
    return {transposing};

  Index3 depth{};
  try {
    depth = (model.halo ? *model.halo : halo_of_local_steps(stage, model, precision)).depth;
  } catch (const InputError&) {
    return {transposing};
  }
  const Decomposition padded =
      Decomposition::in_padded_slabs(grid.points, ranks, periodic_axes(stage.boundaries), depth);
  const Traffic local{"local_split_step", padded.ranks(),
                      bytes_of_point * static_cast<double>(padded.points_in_halos()) *
                          exchanges_in_substep(grid, model, padded.split_axis(Layout::kPrimary))};
  if (model.halo) return {local, transposing};
  return {transposing, local};
}

}  // namespace quench::gpe

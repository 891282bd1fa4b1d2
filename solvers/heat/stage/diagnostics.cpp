// Heat's own columns, and the tests that a state is still sound.
#include <algorithm>
#include <cmath>

#include "solvers/heat/core/cell_geometry.hpp"
#include "solvers/heat/stage/checks.hpp"
#include "solvers/heat/stage/rounding_check.hpp"
#include "solvers/heat/stage/stage_context.hpp"

namespace quench::heat {

namespace {

constexpr ResultName kColdest{"coldest"};
constexpr ResultName kHottest{"hottest"};
constexpr ResultName kTemperatures{"temperatures"};
constexpr ResultName kVolume{"volume"};
constexpr ResultName kLeastConductivity{"least_conductivity"};
constexpr ResultName kMostConductivity{"most_conductivity"};
constexpr ResultName kLeastCapacity{"least_capacity"};
constexpr ResultName kBadFaces{"bad_faces"};
constexpr ResultName kSourcePower{"source_power"};
constexpr ResultName kHeatContent{"heat_content"};
// The next three results have a member for each face.
constexpr ResultName kFlows{"flow"};
constexpr ResultName kColdestOfFace{"coldest_of_face"};
constexpr ResultName kHottestOfFace{"hottest_of_face"};

}  // namespace

bool StageContext::checks_rounding() const {
  return domain_.precision() == Precision::kSingle && stage().evolves() &&
         std::ranges::any_of(model().conductivity,
                             [](const Formula& k) { return k.value.re.uses().axes != 0; });
}

// The range and the integral of T, the heat and its sources, the inflow through each face, and the
// extremes of the coefficients that can leave their ranges.
StencilKernel StageContext::prepare_diagnostics() {
  const FiniteVolumeBalance& b = balance_;
  Expr least_k = b.conductivity[0];
  Expr most_k = least_k;
  for (int axis = 1; axis < domain_.grid().dimensions && !model().is_isotropic; ++axis) {
    least_k = min(least_k, b.conductivity[axis]);
    most_k = max(most_k, b.conductivity[axis]);
  }
  // Conductivities that do not change were checked before the stage began.
  const bool k_changes = !std::ranges::all_of(
      model().conductivity, [](const Formula& k) { return is_static(k.value.re); });
  const Expr volume = CellGeometry(cells_).volume();
  const Expr solid = volume * averaged_.cuts.volume_fraction;
  const Expr capacity = has_capacity_table_
                            ? b.resolved(cells_.at_centre(model().capacity.value.re))
                            : b.inverse_capacity;
  Reductions reductions{
      min_of(kColdest, b.temperature),
      max_of(kHottest, b.temperature),
      sum_of(kTemperatures, solid * b.temperature),
      sum_of(kVolume, solid),
      min_of(kLeastConductivity, k_changes ? least_k : 0),
      max_of(kMostConductivity, k_changes ? most_k : 0),
      min_of(kLeastCapacity, capacity),
      sum_of(kBadFaces, b.resolved(faces_out_of_range(problem_, index_))),
      sum_of(kSourcePower, b.source),
      sum_of(kHeatContent, volume * b.resolved(heat_content(cells_, averaged_, base_of_heat_[0])))};
  for (int face = 0; face < model().face_count(); ++face) {
    reductions.push_back(sum_of(kFlows[face], b.flows[face]));
    if (face <= kSurface) continue;
    const Expr& on_face = b.boundary_fluxes[face].temperature;
    std::ranges::copy(
        within(b.surfaces.at(face - kSurface).area,
               {min_of(kColdestOfFace[face], on_face), max_of(kHottestOfFace[face], on_face)}),
        std::back_inserter(reductions));
  }
  if (checks_rounding())
    std::ranges::copy(rounding_reductions(b, stage()), std::back_inserter(reductions));
  return prepare({{"heat_diagnostics", {}, within(b.inside, reductions)}});
}

Results StageContext::run_diagnostics(const Clock& clock) {
  integrate(clock);
  for (Index member = 0; member < domain_.members(); ++member)
    base_of_heat_.value(member) = ledgers_[member].base;
  return diagnostics_.run(bindings({clock, base_of_heat_.bindings()})).results();
}

ByMember<std::optional<double>> StageContext::stored_heat(const Clock& clock) {
  if (!ledgers_.front().has_offset) return ByMember<std::optional<double>>(ledgers_.size());
  return run_diagnostics(clock).each([&](const MemberResults& own) {
    return std::optional(own[kHeatContent] * domain_.grid().cell_volume() +
                         ledgers_[own.member].offset);
  });
}

ByMember<DiagnosticsRow> StageContext::diagnose(const Clock& clock, bool checks_ranges) {
  // A conductivity such as T may dip below 0 by rounding.
  constexpr double kRounding = 1e-4;
  const Results results = run_diagnostics(clock);
  const bool has_rounding = checks_rounding();
  for (Index member = 0; member < results.members; ++member) {
    const MemberResults own = results.of(member);
    if (!std::isfinite(own[kTemperatures])) fail(clock, "T is no longer finite");
    const bool in_range = own[kLeastConductivity] >= -kRounding * own[kMostConductivity] &&
                          own[kLeastCapacity] > 0 && own[kBadFaces] == 0;
    if (checks_ranges && !in_range) fail(clock, "a coefficient has left its range");
    if (has_rounding) require_enough_digits(own, stage(), clock);
  }
  if (checks_ranges && stage().is_stationary()) after_step(clock);
  return results.each([&](const MemberResults& own) { return row_of(own, clock); });
}

DiagnosticsRow StageContext::row_of(const MemberResults& results, const Clock& clock) {
  const HeatLedger& ledger = ledgers_[results.member];
  const double volume = domain_.grid().cell_volume();
  const double reference = references_[results.member];
  DiagnosticsRow row{{"T_min", results[kColdest] + reference},
                     {"T_max", results[kHottest] + reference},
                     {"T_mean", results[kTemperatures] / results[kVolume] + reference}};
  const auto add = [&](const std::string& column, double value) {
    if (!std::isfinite(value)) fail(clock, column + " is no longer finite");
    row[column] = value;
  };
  for (int face = 0; face < model().face_count(); ++face) {
    const std::string& name = model().faces[face].name;
    if (problem_.has_flow(index_, face)) add(flow_column(name), results[kFlows[face]] * volume);
    if (face <= kSurface) continue;
    add(coldest_column(name), results[kColdestOfFace[face]] + reference);
    add(hottest_column(name), results[kHottestOfFace[face]] + reference);
  }
  add(kSourcePowerColumn, results[kSourcePower] * volume);
  // The capacity need not be defined between the base and a state that a solve passes through.
  const double stored = results[kHeatContent] * volume + ledger.offset;
  if (ledger.has_offset && std::isfinite(stored)) row[kStoredHeatColumn] = stored;
  return row;
}

}  // namespace quench::heat

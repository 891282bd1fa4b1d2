#include "solvers/heat/problem.hpp"

#include "solvers/heat/checks.hpp"
#include "solvers/heat/euler.hpp"
#include "solvers/heat/rkl2.hpp"
#include "solvers/heat/steady_state.hpp"
#include "solvers/heat/surface_area.hpp"
#include "solvers/problem/derived_fields.hpp"

namespace quench::heat {

using formula::Expr;

namespace {

// The size of all the multigrid's coarser levels, as a share of the finest.
double coarse_share(const Grid& grid, const Model& model) {
  std::array<double, kAxes> conductivity{};
  for (const int axis : coupled_axes(grid)) {
    const Expr k = model.is_isotropic ? 1 : model.conductivity.at(axis).value.re;
    if (!k.is_constant()) return 1;  // the worst case, in which each level halves one axis
    conductivity.at(axis) = k.constant();
  }
  return Multigrid::coarse_share(grid, conductivity);
}

class HeatStage final : public StageModel {
 public:
  // All stages have the same split, which must suit every axis that is periodic in any of them.
  HeatStage(const HeatProblem& problem, std::size_t index, AxisSet ever_periodic)
      : problem_(problem),
        index_(index),
        stage_(problem.stages[index]),
        model_(problem.models[index]),
        ever_periodic_(ever_periodic) {}

  [[nodiscard]] Requirements requirements() const override {
    return {Discretization::kStencil, ever_periodic_};
  }

  [[nodiscard]] Workspace workspace() const override {
    const StageContext::StepperFields evolving =
        model_.method == Method::kEuler ? Euler::fields(problem_.keeps_peak) : Rkl2::kFields;
    return StageContext::workspace(problem_, index_,
                                   stage_.is_stationary() ? SteadyState::kFields : evolving);
  }

  // The count cannot know whether a material index will replace the cached properties.
  [[nodiscard]] Index other_bytes(const Mesh& mesh) const override {
    CoefficientCache cache(mesh);
    const FiniteVolumeBalance balance(CellCoordinates(stage_.grid, stage_.boundaries), model_,
                                      {.keeps_peak = problem_.keeps_peak, .measured_area = true},
                                      cache);
    Index passing = model_.has_surface() ? surface_work_bytes(stage_.grid, mesh.block().count) : 0;
    if (stage_.is_stationary()) {
      const auto level_bytes =
          static_cast<double>(Multigrid::kArraysOfCoarseLevel * mesh.field_bytes(kReal));
      passing =
          std::max(passing, static_cast<Index>(level_bytes * coarse_share(stage_.grid, model_)));
    }
    return cache.bytes() + passing;
  }

  // The differences are those of the heat balance where that is simple, so that laplacian(T) is the
  // solver's own.
  [[nodiscard]] DifferenceScheme difference_scheme() const override {
    BoundaryConditions conditions{stage_.boundaries,
                                  std::vector<FaceConditions>(problem_.stored_variables().size())};
    for (int face = 0; face < kSurface; ++face)
      conditions.walls.front()[face] = model_.faces[face].for_differences();
    return {2, conditions, stage_.solid_mask, true};
  }

  [[nodiscard]] std::vector<Formula> coefficients() const override { return model_.formulas(); }
  [[nodiscard]] std::vector<Formula> placed_coefficients() const override {
    return heat::placed_coefficients(problem_, index_);
  }
  [[nodiscard]] std::vector<Warning> check(Domain& domain, const Block& sample) const override {
    return check_stage(problem_, index_, domain, sample);
  }

 private:
  const HeatProblem& problem_;
  std::size_t index_;
  const Stage& stage_;
  const Model& model_;
  AxisSet ever_periodic_;
};

}  // namespace

std::map<std::string, formula::Value> fields() {
  std::map<std::string, formula::Value> all;
  for (int id = 0; id < std::ssize(kFieldNames); ++id)
    all.emplace(kFieldNames[id], Expr::variable(id));
  return all;
}

std::string flow_column(int face) { return std::string("flow_") + kFaceNames.at(face); }

void HeatProblem::add_model(Model model) {
  stages.back().solid_mask = model.inside();
  models.push_back(std::move(model));
  ever_periodic_ |= periodic_axes(stages.back().boundaries);
  for (int face = 0; face < kFaces; ++face) {
    if (has_flow(stages.size() - 1, face)) ever_with_flow_.set(face);
  }
}

bool HeatProblem::has_flow(std::size_t stage, int face) const {
  if (face == kSurface) return models[stage].solid.has_value();
  return face / 2 < dimensions && stages[stage].boundaries[face / 2] != Boundary::kPeriodic;
}

std::vector<VariableId> HeatProblem::stored_variables() const {
  std::vector<VariableId> ids{kTemperature};
  if (keeps_peak) ids.push_back(kPeakTemperature);
  if (melts()) ids.push_back(kLiquidFraction);
  return ids;
}

std::unique_ptr<StageModel> HeatProblem::stage_model(std::size_t stage) const {
  return std::make_unique<HeatStage>(*this, stage, ever_periodic_);
}

Variables HeatProblem::variables() const {
  Variables all(kFieldNames.size());
  for (Index field = 0; const VariableId id : stored_variables()) all[id] = kState[field++].re();
  return all;
}

std::vector<NamedFormula> HeatProblem::state_fields() const {
  std::vector<NamedFormula> all;
  for (const VariableId id : stored_variables()) {
    all.push_back({kFieldNames[id], {Expr::variable(id), kFieldNames[id]}});
  }
  return all;
}

std::vector<std::string> HeatProblem::columns() const {
  std::vector<std::string> names{"T_min", "T_max", "T_mean"};
  for (int face = 0; face < kFaces; ++face) {
    if (ever_with_flow_[face]) names.push_back(flow_column(face));
  }
  names.emplace_back(kResidualColumn);
  return names;
}

}  // namespace quench::heat

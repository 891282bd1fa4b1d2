// What a stage of heat needs before it runs: its halos, its memory and the checks of its deck.
#include "solvers/heat/averaging/averaging.hpp"
#include "solvers/heat/averaging/staircase.hpp"
#include "solvers/heat/balance/slanted_gradient.hpp"
#include "solvers/heat/stage/batching.hpp"
#include "solvers/heat/stage/checks.hpp"
#include "solvers/heat/stage/sampling.hpp"
#include "solvers/heat/stage/steppers.hpp"
#include "solvers/linear/multigrid.hpp"

namespace quench::heat {

namespace {

class HeatStage final : public StageModel {
 public:
  HeatStage(const HeatProblem& problem, std::size_t index) : problem_(problem), index_(index) {}

  // All stages have the same split, which must suit every axis that is periodic in any of them.
  [[nodiscard]] Requirements requirements() const override {
    Index3 halo{};
    for (const int axis : axes_in(problem_.has_slanted_gradient ? stage_.grid.long_axes() : 0))
      halo[axis] = SlantedGradient::kReach;
    return {Discretization::kStencil, problem_.ever_periodic, halo};
  }

  // The StageContext holds the surface's area, and decodes u and the peak into copies for output.
  [[nodiscard]] Workspace workspace() const override {
    const StepperRecipe stepper = recipe_of(problem_, index_);
    const int stored = problem_.state_count().real;
    const int held = stored + (has_staircase(model_) ? 1 : 0) + stepper.held;
    const int encoded = problem_.keeps_peak ? 2 : 1;
    const int derived =
        static_cast<int>(problem_.derived_variables.size()) +
        (problem_.has_slanted_gradient ? SlantedGradient::work_fields(stage_.grid) : 0);
    return {.peak = {held + stepper.temporary},
            .with_state = {held + encoded + derived},
            .restart = {
                std::max(encoded + (problem_.keeps_face_peak ? 1 : 0) + stepper.restart, stored)}};
  }

  // This counts the cached material properties, though on a GPU a smaller index may replace them.
  [[nodiscard]] Index other_bytes(const Mesh& mesh) const override {
    CoefficientCache cache(mesh);
    const FiniteVolumeBalance balance(
        CellCoordinates(stage_.grid, stage_.boundaries), averaged_for_planning(model_, stage_),
        {.keeps_peak = problem_.keeps_peak, .measured_area = true}, cache);
    const Index surface =
        has_staircase(model_) ? surface_work_bytes(stage_.grid, mesh.block().count) : 0;
    return cache.bytes() +
           std::max(surface, recipe_of(problem_, index_).uses_multigrid ? coarse_bytes(mesh) : 0);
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

  [[nodiscard]] Integrals::CellMean cell_mean(Domain& domain) const override {
    return cell_mean_of(model_, stage_, domain);
  }

  [[nodiscard]] std::vector<std::pair<std::string, Finding>> unfollowed_formulas() const override {
    return heat::unfollowed_formulas(problem_, index_);
  }
  [[nodiscard]] bool can_batch() const override { return can_share_cells(problem_, index_); }

  [[nodiscard]] std::vector<Formula> coefficients() const override { return model_.formulas(); }
  [[nodiscard]] std::vector<Formula> placed_coefficients() const override {
    return heat::placed_coefficients(problem_, index_);
  }
  [[nodiscard]] std::vector<Warning> check(Domain& domain, const Block& sample) const override {
    return check_stage(problem_, index_, domain, sample);
  }

 private:
  // The memory of the multigrid's coarser levels.
  [[nodiscard]] Index coarse_bytes(const Mesh& mesh) const {
    const Index finest = Multigrid::kArraysOfCoarseLevel * mesh.field_bytes(kReal);
    std::array<double, kAxes> conductivity{};
    for (const int axis : axes_in(stage_.grid.long_axes())) {
      const Expr k = model_.is_isotropic ? 1 : model_.conductivity.at(axis).value.re;
      if (!k.is_constant()) return finest;  // the worst case, in which each level halves one axis
      conductivity.at(axis) = k.constant();
    }
    return static_cast<Index>(static_cast<double>(finest) *
                              Multigrid::coarse_share(stage_.grid, conductivity));
  }

  const HeatProblem& problem_;
  std::size_t index_;
  const Stage& stage_ = problem_.stages[index_];
  const Model& model_ = problem_.models[index_];
};

}  // namespace

std::unique_ptr<StageModel> HeatProblem::stage_model(std::size_t stage) const {
  return std::make_unique<HeatStage>(*this, stage);
}

}  // namespace quench::heat

#include "solvers/heat/problem.hpp"

#include "solvers/heat/checks.hpp"
#include "solvers/heat/rkl2.hpp"
#include "solvers/heat/solver.hpp"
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

int HeatProblem::fields_needed(std::size_t stage) const {
  const int copies = encoded_fields();  // of the state, for output; a time step has them to spare
  int working = models[stage].method == Method::kEuler ? copies : Rkl2::kFields;
  if (stages[stage].is_stationary()) working = SteadyState::kFields + copies;
  return static_cast<int>(stored_variables().size()) + (models[stage].has_surface() ? 1 : 0) +
         working + DerivedFields::fields_needed(*this, stage, false);
}

Decomposition HeatProblem::split(std::size_t stage, int offered_ranks) const {
  return Decomposition::in_blocks(grid(stage).points, offered_ranks, ever_periodic_,
                                  DerivedFields::halo(*this, stage));
}

// Those of the heat balance, where that is simple, so that laplacian(T) is the solver's own.
DifferenceScheme HeatProblem::difference_scheme(std::size_t stage) const {
  BoundaryConditions conditions{stages[stage].boundaries,
                                std::vector<FaceConditions>(stored_variables().size())};
  for (int face = 0; face < kSurface; ++face) {
    const Face& given = models[stage].faces[face];
    FaceCondition& wall = conditions.walls.front()[face];
    if (!given.is_insulated()) wall.kind = FaceCondition::Kind::kExtrapolate;
    if (given.temperature) wall = {FaceCondition::Kind::kDirichlet, given.temperature->value};
  }
  return {2, conditions, stages[stage].solid_mask, true};
}

Variables HeatProblem::variables() const {
  Variables all(kFieldNames.size());
  int slot = 0;
  for (const VariableId id : stored_variables()) all[id] = Expr::load(slot++, 0, kAllAxes);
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

std::vector<std::string> HeatProblem::headline_columns() const {
  return {"T_min", "T_max", kResidualColumn};
}

std::vector<Formula> HeatProblem::coefficients(std::size_t stage) const {
  return placed_coefficients(*this, stage);
}

std::vector<Formula> HeatProblem::given_coefficients(std::size_t stage) const {
  return models[stage].formulas();
}

// It cannot know whether a palette will replace the tables of the materials.
Index HeatProblem::stage_bytes(std::size_t stage, const Decomposition& split) const {
  const Grid& grid = stages[stage].grid;
  CoefficientCache cache(grid, split, precision);
  const FiniteVolumeBalance balance(Cells(grid, stages[stage].boundaries), models[stage],
                                    {.keeps_peak = keeps_peak, .measured_area = true}, cache);
  Index passing = 0;
  if (models[stage].has_surface())
    passing = surface_work_bytes(grid, split.block(Layout::kPrimary, 0).count);
  if (stages[stage].is_stationary()) {
    const auto level_bytes =
        static_cast<double>(MultigridLevel::kArrays * split.bytes(field_type(stage)));
    passing =
        std::max(passing, static_cast<Index>(level_bytes * coarse_share(grid, models[stage])));
  }
  return Domain::bytes_for_fields(split, field_type(stage), fields_needed(stage)) + cache.bytes() +
         passing;
}

int HeatProblem::restart_fields(std::size_t stage) const {
  int own = models[stage].method == Method::kEuler ? 0 : 1;
  if (stages[stage].is_stationary()) own = SteadyState::kFields - 1;  // all but the spare array
  return std::max(encoded_fields() + own, static_cast<int>(stored_variables().size()));
}

std::vector<Warning> HeatProblem::check_stage(std::size_t stage, Domain& domain,
                                              const Block& sample) const {
  return heat::check_stage(*this, stage, domain, sample);
}

std::vector<Formula> HeatProblem::initial_formulas() const { return formulas_among(initial); }

std::unique_ptr<Solver> HeatProblem::make_solver(Domain& domain) const {
  return heat::make_solver(*this, domain);
}

}  // namespace quench::heat

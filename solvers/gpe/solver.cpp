#include "solvers/gpe/solver.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "solvers/base/errors.hpp"
#include "solvers/gpe/ground_state.hpp"
#include "solvers/gpe/initial_guess.hpp"
#include "solvers/gpe/slots.hpp"
#include "solvers/gpe/split_step.hpp"
#include "solvers/gpe/stencil_step.hpp"
#include "solvers/problem/derived_fields.hpp"
#include "solvers/problem/finite_check.hpp"
#include "solvers/stage/host_transfer.hpp"

namespace quench::gpe {
namespace {

class GpeSolver final : public Solver {
 public:
  GpeSolver(const GpeProblem& problem, Domain& domain)
      : problem_(problem), domain_(domain), names_(problem.state_fields()), normalizer_(domain) {
    domain.reserve_fields(problem.components);
    fields_ = domain.make_fields(problem.components);
    psi_ = pointers(fields_);
  }

  void set_initial_state() override {
    domain_.reserve_fields(problem_.fields_needed(0));
    std::vector<std::string> origins(psi_.size(), "the solver's first guess");
    std::vector<NamedFormula> formulas;
    for (std::size_t a = 0; a < problem_.initial.psi.size(); ++a) {
      const auto& source = problem_.initial.psi[a];
      origins[a] = std::visit([](const auto& given) { return given.origin; }, source);
      if (const auto* file = std::get_if<ArrayFile>(&source)) read_field(domain_, *file, *psi_[a]);
      if (const auto* formula = std::get_if<Formula>(&source))
        formulas.push_back({names_[a].name, *formula});
    }
    assign(formulas, 0, problem_.variables(), {psi_});
    if (!problem_.has_initial_state())
      make_initial_guess(domain_, problem_.stages.front(), problem_.models.front(), psi_);
    require_usable(origins, 0, problem_.initial.norms.has_value());
    if (!problem_.initial.norms) return;
    scale_to(*problem_.initial.norms, 0);
    for (std::string& origin : origins) origin += ", once scaled to gpe.norm,";
    require_usable(origins, 0, true);
  }

  std::vector<Warning> note_new_grid(std::size_t index, const DiagnosticsRow& before) override {
    constexpr double kNoticeableChange = 1e-4;
    const std::vector<double> norms = normalizer_.norms(psi_);
    const double kept = std::reduce(norms.begin(), norms.end()) / before.at("norm");
    if (!(std::fabs(kept - 1) > kNoticeableChange)) return {};
    const std::string& origin = problem_.stages[index].grid_origin;
    return {
        {origin, fmt::format("{}: the new grid {} {:.3g}% of the norm; its box may be too small "
                             "for the state, or one of the grids too coarse",
                             origin, kept < 1 ? "cuts off" : "adds", 100 * std::fabs(kept - 1))}};
  }

  std::unique_ptr<Stepper> begin_stage(std::size_t index) override {
    const Stage& stage = problem_.stages[index];
    domain_.reserve_fields(problem_.fields_needed(index));
    std::vector origins(psi_.size(), "the state at " + stage.origin);
    for (const auto& [name, formula] : stage.apply) origins[component_of(name)] = formula.origin;
    if (!stage.apply.empty()) {
      const auto [variables, state] =
          StateBeforeStage(domain_, problem_, index, psi_, stage.operators_in_apply);
      assign(stage.apply, index, variables, state);
    }
    if (!stage.apply.empty() || stage.is_stationary())
      require_usable(origins, index, stage.is_stationary());
    if (stage.is_stationary()) scale_to(problem_.models[index].norms, index);
    return resume_stage(index, {});
  }

  std::unique_ptr<Stepper> resume_stage(std::size_t index, const StartPoint& start_point) override {
    const Stage& stage = problem_.stages[index];
    const Model& model = problem_.models[index];
    domain_.reserve_fields(problem_.fields_needed(index));
    if (stage.is_stationary())
      return std::make_unique<GroundState>(domain_, stage, model, psi_, start_point);
    if (problem_.is_stencil(index))
      return std::make_unique<StencilStep>(domain_, stage, model, psi_, start_point);
    return std::make_unique<SplitStep>(domain_, stage, model, psi_, start_point);
  }

  RestartState restart_state() override { return restart_state_of("psi", psi_); }

 private:
  [[nodiscard]] int component_of(const std::string& name) const {
    return static_cast<int>(std::ranges::find(names_, name, &NamedFormula::name) - names_.begin());
  }

  // All at once.
  void assign(std::span<const NamedFormula> changes, std::size_t stage, const Variables& variables,
              const State& state) {
    if (changes.empty()) return;
    PointwiseSpec spec = domain_.pointwise();
    formula::Rewriter resolve = resolver(variables);
    for (const auto& [name, formula] : changes)
      spec.outputs.push_back({component_of(name), formula.value.each_part(resolve)});
    GridKernel(domain_, spec).run(state.in_slots(), problem_.stages[stage].clock_at(0));
  }

  // Throws unless the components, which `origins` have just set, have a finite norm, and unless
  // that is positive or noise can fill them.
  void require_usable(std::span<const std::string> origins, std::size_t stage, bool will_scale) {
    const std::vector<double> norms = normalizer_.norms(psi_);
    for (std::size_t a = 0; a < norms.size(); ++a) {
      if (std::isfinite(norms[a])) continue;
      const Formula psi{names_[a].formula.value, origins[a]};
      throw SharedError(failure_in(stage),
                        find_non_finite(domain_, {&psi, 1}, problem_.stages[stage].clock_at(0),
                                        problem_.variables(), {psi_})
                            .value_or(origins[a] + " is too large: its norm is not finite"));
    }
    const Model& model = problem_.models[stage];
    const double total = std::reduce(norms.begin(), norms.end());
    if (std::isnormal(total) || (model.is_stochastic() && !model.holds_norm && !will_scale)) return;
    throw SharedError(
        failure_in(stage),
        fmt::format("{} is {}zero everywhere{}{}", origins.front(), total == 0 ? "" : "all but ",
                    psi_.size() > 1 ? ", like the other components" : "",
                    model.is_stochastic() && stage == 0 && problem_.initial.norms
                        ? "; to start empty, set initial.normalize = false"
                        : ""));
  }

  void scale_to(const Norms& held, std::size_t stage) {
    const std::vector<double> norms = normalizer_.norms(psi_);
    const std::vector<double> scales = scales_to(held, norms);
    if (!std::isfinite(std::reduce(scales.begin(), scales.end()))) {
      std::vector<std::string> empty;
      for (std::size_t a = 0; a < norms.size(); ++a) {
        if (!std::isnormal(norms[a]) && (held.each.empty() || held.each[a] > 0))
          empty.push_back(names_[a].name);
      }
      throw SharedError(
          failure_in(stage),
          fmt::format("{}: the state cannot be scaled to this, as it has no atoms in {}",
                      held.origin, fmt::join(empty, " or ")));
    }
    normalizer_.scale(psi_, scales);
  }

  const GpeProblem& problem_;
  Domain& domain_;
  std::vector<NamedFormula> names_;
  Normalizer normalizer_;
  std::vector<Field> fields_;
  std::vector<Field*> psi_;
};

}  // namespace

std::unique_ptr<Solver> make_solver(const GpeProblem& problem, Domain& domain) {
  return std::make_unique<GpeSolver>(problem, domain);
}

}  // namespace quench::gpe

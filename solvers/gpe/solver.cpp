// Holds psi from stage to stage: its initial guess, its norms, and the choice of stepper.
#include <fmt/ranges.h>

#include <cmath>
#include <numeric>

#include "solvers/base/errors.hpp"
#include "solvers/gpe/evolution/split_step.hpp"
#include "solvers/gpe/evolution/stencil_step.hpp"
#include "solvers/gpe/ground_state/ground_state.hpp"
#include "solvers/gpe/ground_state/initial_guess.hpp"
#include "solvers/gpe/inner_units.hpp"
#include "solvers/gpe/modes/modes_stage.hpp"
#include "solvers/gpe/problem.hpp"
#include "solvers/problem/finite_check.hpp"

namespace quench::gpe {
namespace {

class GpeSolver final : public Solver {
 public:
  GpeSolver(const GpeProblem& problem, Domain& domain)
      : Solver(problem, domain), problem_(problem), normalizer_(domain) {}

  void set_initial_state() override {
    domain().reserve_fields(problem_.fields_needed(0));
    std::vector<std::string> origins(fields().size(), "the solver's first guess");
    const std::vector<NamedFormula> given = read_initial_state();
    for (const auto& [name, formula] : given) origins[number_of(name)] = formula.origin;
    assign(given, 0);
    if (given.empty())
      make_initial_guess(domain(), problem_.stages.front(), problem_.models.front(), fields());
    require_usable(origins, 0, problem_.initial_norms.has_value());
    if (!problem_.initial_norms) return;
    scale_start_to(*problem_.initial_norms);
    for (std::string& origin : origins) origin += ", once scaled to gpe.norm,";
    require_usable(origins, 0, true);
  }

  // A coarser grid may also keep the norm and alias it. The stage's first check finds that, if it
  // is told the tail that the state had before.
  std::vector<Finding> note_new_grid(std::size_t index, const DiagnosticsRow& before,
                                     Numbers& check_memory) override {
    const Stage& stage = problem_.stages[index];
    const Grid& old = problem_.grid(index - 1);
    const double norm = before.at("norm") / problem_.models[index].units.density();
    if (stage.apply.empty() && before.contains("spectral_tail") && problem_.is_spectral(index))
      remember_first_tail({norm, norm * before.at("spectral_tail")}, check_memory);
    const std::vector<double> norms = normalizer_.norms(fields());
    const double lost = 1 - std::reduce(norms.begin(), norms.end()) / norm;
    for (int axis = 0; axis < kAxes && lost > 0; ++axis) {
      if (stage.grid.lower[axis] <= old.lower[axis] && stage.grid.upper[axis] >= old.upper[axis])
        continue;
      return {{Check::kEdge, lost,
               fmt::format("the new box cuts off {:.2g} of the norm. Make it longer along {}", lost,
                           kAxisNames[axis])}};
    }
    return {{Check::kSpectralTail, std::fabs(lost),
             fmt::format("resampling changes the norm by {:.2g} of itself, so the old grid or the "
                         "new one does not resolve psi. Use more points",
                         std::fabs(lost))}};
  }

 private:
  // require_usable() finds what is not finite from the norms, with no kernel of its own.
  [[nodiscard]] bool checks_changes() const override { return false; }

  void prepare_stage(std::size_t index) override {
    const Stage& stage = problem_.stages[index];
    std::vector origins(fields().size(), "the state at " + stage.origin);
    for (const auto& [name, formula] : stage.apply) origins[number_of(name)] = formula.origin;
    if (!stage.apply.empty() || stage.is_stationary())
      require_usable(origins, index, stage.is_stationary());
    if (!stage.relaxes()) return;
    if (index == 0 && stage.apply.empty()) {
      scale_start_to(problem_.models[index].norms);
    } else {
      scale_to(problem_.models[index].norms, index);
    }
  }

  std::unique_ptr<Stepper> make_stepper(std::size_t index, const StartPoint& start) override {
    const Stage& stage = problem_.stages[index];
    const Model& model = problem_.models[index];
    if (stage.finds_modes()) {
      return make_modes_stage(domain(), stage, model, fields(), start,
                              problem_.fields_needed(index), failure_in(index));
    }
    if (stage.relaxes())
      return std::make_unique<GroundState>(domain(), stage, model, fields(), start);
    if (model.method == Method::kStencil)
      return make_stencil_step(domain(), stage, model, fields(), start,
                               problem_.execution.max_fused_steps);
    return std::make_unique<SplitStep>(domain(), stage, model, fields(), start);
  }

  // Throws unless the components, which `origins` have just set, have a finite norm, and unless
  // that is positive or noise can fill them.
  void require_usable(std::span<const std::string> origins, std::size_t stage, bool will_scale) {
    for (const std::vector<double>& norms : normalizer_.norms_of_members(fields()))
      require_usable_norms(norms, origins, stage, will_scale);
  }

  void require_usable_norms(std::span<const double> norms, std::span<const std::string> origins,
                            std::size_t stage, bool will_scale) {
    for (std::size_t a = 0; a < norms.size(); ++a) {
      if (std::isfinite(norms[a])) continue;
      const Formula psi{state_fields()[a].formula.value, origins[a]};
      throw SharedError(failure_in(stage),
                        find_non_finite(domain(), {&psi, 1}, problem_.stages[stage].clock_at(0),
                                        problem_.variables(), {fields()})
                            .value_or(origins[a] + " is too large: its norm is not finite"));
    }
    if (problem_.has_inner_units()) require_range(norms, origins, stage, will_scale);
    const Model& model = problem_.models[stage];
    const double total = std::reduce(norms.begin(), norms.end());
    if (std::isnormal(total) || (model.is_stochastic() && !model.holds_norm && !will_scale)) return;
    throw SharedError(
        failure_in(stage),
        fmt::format("{} is {}zero everywhere{}{}{}", origins.front(), total == 0 ? "" : "all but ",
                    problem_.has_inner_units() ? ", or too small for single precision" : "",
                    fields().size() > 1 ? ", like the other components" : "",
                    model.is_stochastic() && stage == 0 && problem_.initial_norms
                        ? "; to start empty, set initial.normalize = false"
                        : ""));
  }

  // A component that will be scaled to a norm of its own must be in range by itself.
  void require_range(std::span<const double> norms, std::span<const std::string> origins,
                     std::size_t stage, bool will_scale) const {
    const Model& model = problem_.models[stage];
    const double total = std::reduce(norms.begin(), norms.end());
    for (std::size_t a = 0; a < norms.size(); ++a) {
      if (norms[a] == 0) continue;
      const double norm = will_scale && !model.norms.each.empty() ? norms[a] : total;
      if (const auto fault =
              find_norm_out_of_range(norm, problem_.grid(stage), model.units, will_scale))
        throw SharedError(failure_in(stage), fmt::format("{} {}", origins[a], *fault));
    }
  }

  // Scales the initial state. A file's norm may well have been meant, so a change of it gets a
  // line.
  void scale_start_to(const Norms& wanted) {
    constexpr double kNoticeable = 1e-5;
    const std::vector<double> before = scale_to(wanted, 0);
    const std::vector<double> scales = scales_to(wanted, before);
    for (std::size_t a = 0; a < before.size(); ++a) {
      const auto source = problem_.initial.find(state_fields()[a].name);
      if (source == problem_.initial.end() || before[a] == 0) continue;
      const auto* const file = std::get_if<ArrayFile>(&source->second);
      if (file == nullptr || std::fabs(scales[a] - 1) <= kNoticeable) continue;
      const double norm = before[a] * problem_.models.front().units.density();
      add_notice(fmt::format(
          "{}: {} is scaled from a norm of {:.6g} to {:.6g}, as gpe.norm asks{}", file->origin,
          source->first, norm, norm * scales[a] * scales[a],
          problem_.stages.front().relaxes() ? "" : "; initial.normalize = false would keep it"));
    }
  }

  // Scales psi to the given norms, and gives those that the first member had.
  std::vector<double> scale_to(const Norms& wanted, std::size_t stage) {
    const ByMember<std::vector<double>> norms = normalizer_.norms_of_members(fields());
    normalizer_.scale(fields(), for_members(std::ssize(norms), [&](Index member) {
                        return finite_scales_to(wanted, norms[member], stage);
                      }));
    return norms.front();
  }

  // Throws if the wanted norms need atoms in an empty component.
  [[nodiscard]] std::vector<double> finite_scales_to(const Norms& wanted,
                                                     std::span<const double> norms,
                                                     std::size_t stage) const {
    std::vector<double> scales = scales_to(wanted, norms);
    if (!std::isfinite(std::reduce(scales.begin(), scales.end()))) {
      std::vector<std::string> empty;
      for (std::size_t a = 0; a < norms.size(); ++a) {
        if (!std::isnormal(norms[a]) && (wanted.each.empty() || wanted.each[a] > 0))
          empty.push_back(state_fields()[a].name);
      }
      throw SharedError(
          failure_in(stage),
          fmt::format("{}: the state cannot be scaled to this, as it has no atoms in {}",
                      wanted.origin, fmt::join(empty, " or ")));
    }
    return scales;
  }

  const GpeProblem& problem_;
  Normalizer normalizer_;
};

}  // namespace

std::unique_ptr<Solver> GpeProblem::make_solver(Domain& domain) const {
  return std::make_unique<GpeSolver>(*this, domain);
}

}  // namespace quench::gpe

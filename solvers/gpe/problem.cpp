#include "solvers/gpe/problem.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "solvers/gpe/checks.hpp"
#include "solvers/gpe/ground_state.hpp"
#include "solvers/gpe/slots.hpp"
#include "solvers/gpe/solver.hpp"
#include "solvers/gpe/split_step.hpp"
#include "solvers/gpe/stencil_step.hpp"
#include "solvers/integrators/compensated_sum.hpp"
#include "solvers/integrators/rk4_stability.hpp"
#include "solvers/observe/vortices/finder.hpp"
#include "solvers/problem/derived_fields.hpp"

namespace quench::gpe {

Decomposition GpeProblem::split(std::size_t stage, int offered_ranks) const {
  if (!is_stencil(stage)) return Decomposition::in_slabs(grid(stage).points, offered_ranks);
  const Index3 halo =
      Rk4::halo(grid(stage), stencil_system(stages[stage], models[stage], precision));
  return Decomposition::in_blocks(grid(stage).points, offered_ranks,
                                  periodic_axes(stages[stage].boundaries),
                                  DerivedFields::halo(*this, stage, halo));
}

DifferenceScheme GpeProblem::difference_scheme(std::size_t stage) const {
  return stencil_scheme(stages[stage], models[stage]);
}

std::vector<std::string> GpeProblem::describe_method(std::size_t stage) const {
  if (!is_stencil(stage)) return {};
  return {Rk4::describe(models[stage].order)};
}

Variables GpeProblem::variables() const { return variables_of(loads({}, 0, components)); }

std::vector<NamedFormula> GpeProblem::state_fields() const {
  std::vector<NamedFormula> all;
  for (int a = 0; a < components; ++a) {
    const std::string name = component_name("psi", a, components);
    all.push_back({name, {fields(components).at(name), name}});
  }
  return all;
}

std::vector<std::string> GpeProblem::columns() const {
  std::vector<std::string> names = Diagnostics::columns(dimensions, components);
  names.emplace_back(kResidualColumn);
  return names;
}

std::vector<std::string> GpeProblem::headline_columns() const {
  return {"norm", "energy", kResidualColumn};
}

Constants GpeProblem::constants(std::size_t stage) const {
  return {{"hbar", models[stage].hbar}, {"mass", models[stage].mass}};
}

std::vector<Formula> GpeProblem::coefficients(std::size_t stage) const {
  std::vector<Formula> all;
  for (const Formula* formula : models[stage].formulas()) all.push_back(*formula);
  return all;
}

int GpeProblem::fields_needed(std::size_t stage) const {
  const int work = Hamiltonian::work_fields_of(models[stage]);
  const int derived = DerivedFields::fields_needed(*this, stage, !is_stencil(stage));
  if (stages[stage].is_stationary())
    return components * GroundState::kFieldsOfComponent + work + derived;
  const int for_outputs =
      derived +
      (stages[stage].observables.vortices ? VortexFinder::work_fields(!is_stencil(stage)) : 0);
  if (is_stencil(stage))
    return std::max(components * Rk4::kArraysOfField, restart_fields(stage) + for_outputs);
  return components * SplitStep::kFieldsOfComponent + std::max(work, for_outputs);
}

Index GpeProblem::stage_bytes(std::size_t stage, const Decomposition& split) const {
  const Index fields = Domain::bytes_for_fields(split, field_type(stage), fields_needed(stage));
  if (is_stencil(stage)) {
    return fields + Rk4::table_bytes(grid(stage),
                                     stencil_system(stages[stage], models[stage], precision), split,
                                     precision);
  }
  Hamiltonian hamiltonian(stages[stage], models[stage], split, precision);
  if (stages[stage].is_stationary()) {
    GroundStateKernels::plan(hamiltonian);
  } else {
    SplitStep::plan(hamiltonian, stages[stage]);
  }
  const bool is_isolated = models[stage].dipolar && models[stage].dipolar->is_isolated();
  return fields + hamiltonian.cache.bytes() +
         (is_isolated ? FreeSpaceDipolarKernel::filling_bytes(grid(stage)) : 0);
}

int GpeProblem::restart_fields(std::size_t stage) const {
  if (stages[stage].is_stationary()) return components * GroundState::kRestartFieldsOfComponent;
  return components + (is_stencil(stage) ? Remainders::count(components, precision) : 0);
}

std::vector<Warning> GpeProblem::warnings() const {
  std::vector<Warning> found = Problem::warnings();
  Index steps = 0;
  Index substeps = 0;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    std::ranges::copy(model_warnings(stages[i], models[i]), std::back_inserter(found));
    if (is_stencil(i)) continue;
    steps += stages[i].steps;
    substeps += stages[i].steps * std::ssize(SplitStep::substep_lengths(models[i], 1));
  }
  constexpr double kDriftPerAxisAndStep = 1e-7;  // cuFFT's; the fused sweeps' is much less
  constexpr double kNoticeableDrift = 1e-4;
  const double drift = kDriftPerAxisAndStep * dimensions * static_cast<double>(substeps);
  if (precision == Precision::kSingle && drift >= kNoticeableDrift) {
    found.push_back({"single precision",
                     fmt::format("in single precision, rounding may move the norm by about {:.0e} "
                                 "of itself over these {} steps; watch the norm column",
                                 drift, steps)});
  }
  return found;
}

std::vector<Warning> GpeProblem::check_stage(std::size_t stage, Domain& domain,
                                             const Block& sample) const {
  check_model(stages[stage], models[stage], domain, sample);
  if (!is_stencil(stage)) return {};
  return check_step(domain, stages[stage], stencil_system(stages[stage], models[stage], precision),
                    sample);
}

std::vector<Formula> GpeProblem::initial_formulas() const { return formulas_among(initial.psi); }

std::unique_ptr<Solver> GpeProblem::make_solver(Domain& domain) const {
  return gpe::make_solver(*this, domain);
}

}  // namespace quench::gpe

#include "solvers/gpe/problem.hpp"

#include <fmt/core.h>

#include <numbers>

#include "solvers/finite_check.hpp"
#include "solvers/gpe/diagnostics.hpp"
#include "solvers/gpe/ground_state.hpp"
#include "solvers/gpe/solver.hpp"
#include "solvers/gpe/split_step.hpp"

namespace quench::gpe {

using formula::Expr;
using formula::Value;

namespace {

enum VariableId : std::uint8_t { kRePsi, kImPsi, kDensity };

std::optional<Warning> unstable_step(const Hamiltonian& hamiltonian, const Stage& stage) {
  // A splitting resonates when the fastest mode turns by pi in a step.
  const double limit = 0.8 * std::numbers::pi / hamiltonian.highest_kinetic_energy();
  const bool is_exact = hamiltonian.g().is(0) && hamiltonian.potential().uses().axes == 0;
  if (stage.dt() <= limit || is_exact) return std::nullopt;
  return Warning{stage.origin,
                 fmt::format("{}: the split step may turn unstable at dt = {:g}; on this grid, "
                             "keep dt below {:.3g}",
                             stage.origin, stage.dt(), limit)};
}

}  // namespace

std::map<std::string, Value> fields() {
  const Value psi(Expr::variable(kRePsi), Expr::variable(kImPsi));
  return {{"psi", psi}, {"density", Expr::variable(kDensity)}, {"phase", arg(psi)}};
}

Variables GpeProblem::variables() const {
  const Value psi = Value::load(0, field_type());
  return {psi.re, psi.im, abs_squared(psi)};
}

std::vector<NamedFormula> GpeProblem::state_fields() const {
  return {{"psi", {fields().at("psi"), "psi"}}};
}

std::vector<std::string> GpeProblem::columns() const {
  std::vector<std::string> names = Diagnostics::columns(grid);
  names.emplace_back(kResidualColumn);
  return names;
}

std::vector<std::string> GpeProblem::headline_columns() const {
  return {"norm", "energy", kResidualColumn};
}

std::vector<Formula> GpeProblem::coefficients(std::size_t stage) const {
  return {models[stage].potential, models[stage].g, models[stage].rotation};
}

Index GpeProblem::stage_bytes(std::size_t stage, const Decomposition& split) const {
  const Hamiltonian hamiltonian(grid, stages[stage].boundaries, models[stage]);
  Tables tables(grid, split, precision);
  if (stages[stage].is_solve()) {
    GroundState::tabulate(hamiltonian, stages[stage], tables);
  } else {
    SplitStep::tabulate(hamiltonian, stages[stage], tables);
  }
  return Domain::bytes_for_fields(split, field_type(), fields_needed(stages[stage])) +
         tables.bytes();
}

int GpeProblem::remembered_fields(std::size_t stage) const {
  return stages[stage].is_solve() ? GroundState::kRememberedFields : 1;
}

std::vector<Warning> GpeProblem::warnings() const {
  std::vector<Warning> found;
  Index steps = 0;
  for (std::size_t i = 0; i < stages.size(); ++i) {
    const Hamiltonian hamiltonian(grid, stages[i].boundaries, models[i]);
    if (const auto warning = unstable_step(hamiltonian, stages[i])) found.push_back(*warning);
    steps += stages[i].steps;
  }
  constexpr double kDriftPerAxisAndStep = 1e-7;  // cuFFT's; the fused sweeps' is a tenth of it
  constexpr double kNoticeableDrift = 1e-4;
  const double drift = kDriftPerAxisAndStep * grid.dimensions * static_cast<double>(steps);
  if (precision == Precision::kSingle && drift >= kNoticeableDrift) {
    found.push_back({"single precision",
                     fmt::format("in single precision, rounding may move the norm by about {:.0e} "
                                 "of itself over these {} steps; watch the norm column",
                                 drift, steps)});
  }
  return found;
}

std::vector<Warning> GpeProblem::warnings(const Row& row) const {
  const double tail = row.at("spectral_tail");
  if (tail <= kResolvedTail) return {};
  return {
      {"spectral_tail",
       fmt::format("spectral_tail is {:.2g}: the grid is too coarse for this state, or the state "
                   "is cut off by the box; use more points or a larger box",
                   tail)}};
}

void GpeProblem::check_initial(Domain& domain, const Block& sample) const {
  const auto* const psi = std::get_if<Formula>(&initial.psi);
  if (psi != nullptr) require_finite(domain, {psi, 1}, stages.front().clock_at(0), sample);
}

std::unique_ptr<Solver> GpeProblem::make_solver(Domain& domain) const {
  return gpe::make_solver(*this, domain);
}

}  // namespace quench::gpe

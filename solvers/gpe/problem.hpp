// The Gross-Pitaevskii equation of solvers/gpe/model.hpp.
#pragma once

#include <variant>

#include "solvers/gpe/model.hpp"
#include "solvers/problem/problem.hpp"

namespace quench::gpe {

struct Initial {
  std::vector<std::variant<Formula, ArrayFile>> psi;  // by component; empty for the solver's guess
  std::optional<Norms> norms;                         // what a given state is scaled to
};

class GpeProblem final : public Problem {
 public:
  int components = 1;
  Initial initial;
  std::vector<Model> models;  // one for each stage

  [[nodiscard]] Decomposition split(std::size_t stage, int offered_ranks) const override;
  [[nodiscard]] ArrayType field_type(std::size_t /*stage*/) const override {
    return {true, precision};
  }
  [[nodiscard]] DifferenceScheme difference_scheme(std::size_t stage) const override;
  [[nodiscard]] std::vector<std::string> describe_method(std::size_t stage) const override;
  [[nodiscard]] bool vanishes_beyond_box() const override { return true; }
  [[nodiscard]] Variables variables() const override;
  [[nodiscard]] std::vector<NamedFormula> state_fields() const override;
  [[nodiscard]] std::vector<std::string> columns() const override;
  [[nodiscard]] std::vector<std::string> headline_columns() const override;
  [[nodiscard]] Constants constants(std::size_t stage) const override;
  [[nodiscard]] std::vector<Formula> coefficients(std::size_t stage) const override;
  [[nodiscard]] Index stage_bytes(std::size_t stage, const Decomposition& split) const override;
  [[nodiscard]] int restart_fields(std::size_t stage) const override;
  [[nodiscard]] std::vector<Warning> warnings() const override;
  [[nodiscard]] std::vector<Warning> check_stage(std::size_t stage, Domain& domain,
                                                 const Block& sample) const override;
  [[nodiscard]] std::vector<Formula> initial_formulas() const override;
  [[nodiscard]] bool has_initial_state() const override { return !initial.psi.empty(); }
  [[nodiscard]] std::unique_ptr<Solver> make_solver(Domain& domain) const override;

  [[nodiscard]] bool is_stencil(std::size_t stage) const {
    return models[stage].method == Method::kStencil;
  }
  // How many fields a stage holds at once.
  [[nodiscard]] int fields_needed(std::size_t stage) const;
};

}  // namespace quench::gpe

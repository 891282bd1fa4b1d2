// The Gross-Pitaevskii equation of solvers/gpe/core/model.hpp, as a Problem.
#pragma once

#include "solvers/gpe/core/model.hpp"
#include "solvers/problem/problem.hpp"

namespace quench::gpe {

class GpeProblem final : public Problem {
 public:
  int components = 1;
  std::optional<Norms> initial_norms;  // the norms to which the initial state is scaled
  std::vector<Model> models;           // one for each stage, as the solver takes it
  // The models in the deck's units, if change_to_inner_units() has given the solver others.
  std::vector<Model> given_models;

  [[nodiscard]] std::vector<NamedFormula> state_fields() const override;
  [[nodiscard]] Variables variables() const override;
  [[nodiscard]] std::vector<std::string> columns() const override;
  [[nodiscard]] std::vector<std::string> headline_columns() const override {
    return {"norm", "energy", kResidualColumn};
  }
  [[nodiscard]] bool has_inner_units() const override { return !given_models.empty(); }
  [[nodiscard]] bool yields_column(const std::string& name) const override;
  [[nodiscard]] bool vanishes_beyond_box() const override { return true; }
  [[nodiscard]] std::unique_ptr<StageModel> stage_model(std::size_t stage) const override;
  [[nodiscard]] std::unique_ptr<Solver> make_solver(Domain& domain) const override;
};

}  // namespace quench::gpe

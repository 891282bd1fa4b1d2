#pragma once

#include <bitset>
#include <variant>

#include "solvers/heat/model.hpp"
#include "solvers/problem/problem.hpp"

namespace quench::heat {

// The fields as a deck's formulas name them.
std::map<std::string, formula::Value> fields();

// "flow_x_min"
std::string flow_column(int face);

class HeatProblem final : public Problem {
 public:
  std::vector<Model> models;  // one for each stage, through add_model()
  bool keeps_peak = false;

  // Adds the model of the last stage, which must already have its boundaries.
  void add_model(Model model);

  [[nodiscard]] bool melts() const { return models.front().melting.has_value(); }
  [[nodiscard]] bool has_flow(std::size_t stage, int face) const;
  // The variables that are stored, in the order of the state's fields.
  [[nodiscard]] std::vector<VariableId> stored_variables() const;

  [[nodiscard]] std::vector<NamedFormula> state_fields() const override;
  [[nodiscard]] Variables variables() const override;
  [[nodiscard]] std::vector<std::string> columns() const override;
  [[nodiscard]] std::vector<std::string> headline_columns() const override {
    return {"T_min", "T_max", kResidualColumn};
  }
  [[nodiscard]] std::unique_ptr<StageModel> stage_model(std::size_t stage) const override;
  [[nodiscard]] std::unique_ptr<Solver> make_solver(Domain& domain) const override;

 private:
  AxisSet ever_periodic_ = 0;
  std::bitset<kFaces> ever_with_flow_;
};

}  // namespace quench::heat

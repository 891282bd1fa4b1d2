// The heat equation as a Problem: a Model for each stage, the stored fields, and the columns.
#pragma once

#include <bitset>

#include "solvers/heat/model.hpp"
#include "solvers/problem/problem.hpp"

namespace quench::heat {

// The fields as a deck's formulas name them.
std::map<std::string, Value> fields();

// The name of the column for the heat flow through a face, such as "flow_x_min".
inline std::string flow_column(int face) { return std::string("flow_") + kFaceNames.at(face); }

class HeatProblem final : public Problem {
 public:
  std::vector<Model> models;  // one for each stage, through add_model()
  bool keeps_peak = false;    // whether any formula names T_peak
  AxisSet ever_periodic = 0;  // the axes that are periodic in any stage

  // Adds the model of the last stage, which must already have its boundaries.
  void add_model(Model model);

  [[nodiscard]] bool melts() const { return models.front().melting.has_value(); }
  // Whether the face exists in that stage, and so has a flow column.
  [[nodiscard]] bool has_flow(std::size_t stage, int face) const;
  // The variables that are stored, in the order of the state's fields.
  [[nodiscard]] std::vector<VariableId> stored_variables() const;

  [[nodiscard]] std::vector<NamedFormula> state_fields() const override;
  [[nodiscard]] Variables variables() const override;
  [[nodiscard]] std::vector<std::string> columns() const override;
  [[nodiscard]] std::vector<std::string> headline_columns() const override {
    return {"T_min", "T_max", kResidualColumn};
  }
  [[nodiscard]] bool has_finite_volumes() const override { return true; }
  [[nodiscard]] bool is_checked() const override { return false; }
  [[nodiscard]] std::unique_ptr<StageModel> stage_model(std::size_t stage) const override;
  [[nodiscard]] std::unique_ptr<Solver> make_solver(Domain& domain) const override;

 private:
  std::bitset<kFaces> ever_with_flow_;
};

}  // namespace quench::heat

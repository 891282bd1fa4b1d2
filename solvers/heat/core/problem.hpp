// The heat equation as a Problem: a Model for each stage, the stored fields, and the columns.
#pragma once

#include <bitset>
#include <set>

#include "solvers/heat/core/model.hpp"
#include "solvers/problem/problem.hpp"

namespace quench::heat {

// The variables as a deck's formulas name them. A parameter may hide all but the first three.
std::map<std::string, Value> fields();

// The columns of a face: the power that enters through it, and the extremes of its temperature.
inline std::string flow_column(const std::string& face) { return "flow_" + face; }
inline std::string coldest_column(const std::string& face) { return "T_min_" + face; }
inline std::string hottest_column(const std::string& face) { return "T_max_" + face; }
constexpr const char* kSourcePowerColumn = "source_power";
constexpr const char* kStoredHeatColumn = "stored_heat";

class HeatProblem final : public Problem {
 public:
  std::vector<Model> models;     // one for each stage, through add_model()
  bool keeps_peak = false;       // whether any formula names T_peak
  bool keeps_face_peak = false;  // whether a probe or a slice reads T_peak beside a face
  std::vector<VariableId> derived_variables;  // those from kRate on that any output names
  bool has_slanted_gradient = false;          // whether an output needs one in any stage
  AxisSet ever_periodic = 0;                  // the axes that are periodic in any stage

  // Adds the model of the last stage, which must already have its boundaries.
  void add_model(Model model);

  [[nodiscard]] bool melts() const { return models.front().melting.has_value(); }
  // Whether the face exists in that stage, and so has a flow column.
  [[nodiscard]] bool has_flow(std::size_t stage, int face) const;
  // Whether heat can cross that face of the box, or the solid's surface, in any stage.
  [[nodiscard]] bool is_ever_open(int face) const { return ever_open_[face]; }
  // The variables that are stored, in the order of the state's fields.
  [[nodiscard]] std::vector<VariableId> stored_variables() const;

  [[nodiscard]] std::vector<NamedFormula> state_fields() const override;
  [[nodiscard]] Variables variables() const override;
  [[nodiscard]] std::vector<std::string> columns() const override;
  [[nodiscard]] std::vector<std::string> headline_columns() const override {
    return {"T_min", "T_max", kResidualColumn};
  }
  [[nodiscard]] bool yields_column(const std::string& name) const override;
  [[nodiscard]] std::vector<Warning> warnings() const override;
  [[nodiscard]] bool has_finite_volumes() const override { return true; }
  [[nodiscard]] bool is_checked() const override { return false; }
  [[nodiscard]] std::unique_ptr<StageModel> stage_model(std::size_t stage) const override;
  [[nodiscard]] std::unique_ptr<Solver> make_solver(Domain& domain) const override;

 private:
  std::bitset<kSurface + 1> ever_with_flow_;
  std::bitset<kSurface + 1> ever_open_;
  std::set<std::string> reserved_columns_{"T_min", "T_max", "T_mean", kResidualColumn};
};

}  // namespace quench::heat

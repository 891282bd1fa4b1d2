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
  // By VariableId. A peak that is not given is the temperature, and so is one below it.
  std::array<std::variant<std::monostate, Formula, ArrayFile>, kFieldNames.size()> initial;
  std::vector<Model> models;  // one for each stage, through add_model()
  bool keeps_peak = false;
  int deepest_blocking =
      kDeepestHalo;  // the most steps or stages in a pass; no result depends on it

  // That of the last stage, which has its boundaries.
  void add_model(Model model);

  [[nodiscard]] bool melts() const { return models.front().melting.has_value(); }
  [[nodiscard]] bool has_flow(std::size_t stage, int face) const;
  // The most that the domain's pool lends at once.
  [[nodiscard]] int fields_needed(std::size_t stage) const;

  [[nodiscard]] Decomposition split(std::size_t stage, int offered_ranks) const override;
  [[nodiscard]] ArrayType field_type(std::size_t /*stage*/) const override {
    return {false, precision};
  }
  [[nodiscard]] DifferenceScheme difference_scheme(std::size_t stage) const override;
  [[nodiscard]] Variables variables() const override;
  [[nodiscard]] std::vector<NamedFormula> state_fields() const override;
  [[nodiscard]] std::vector<std::string> columns() const override;
  [[nodiscard]] std::vector<std::string> headline_columns() const override;
  [[nodiscard]] std::vector<Formula> coefficients(std::size_t stage) const override;
  [[nodiscard]] std::vector<Formula> given_coefficients(std::size_t stage) const override;
  [[nodiscard]] Index stage_bytes(std::size_t stage, const Decomposition& split) const override;
  [[nodiscard]] int restart_fields(std::size_t stage) const override;
  [[nodiscard]] std::vector<Warning> check_stage(std::size_t stage, Domain& domain,
                                                 const Block& sample) const override;
  [[nodiscard]] std::vector<Formula> initial_formulas() const override;
  [[nodiscard]] bool has_initial_state() const override { return true; }
  [[nodiscard]] std::unique_ptr<Solver> make_solver(Domain& domain) const override;

  // Those that are stored, in the order of the state's fields.
  [[nodiscard]] std::vector<VariableId> stored_variables() const;

 private:
  // Those that a stepper keeps in a form of its own.
  [[nodiscard]] int encoded_fields() const { return keeps_peak ? 2 : 1; }

  AxisSet ever_periodic_ = 0;
  std::bitset<kFaces> ever_with_flow_;
};

}  // namespace quench::heat

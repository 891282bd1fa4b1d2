// i dpsi/dt = [ -laplacian / (2 mass) + potential + g |psi|^2 - rotation L_z ] psi, with hbar = 1.
#pragma once

#include <variant>

#include "solvers/problem.hpp"

namespace quench::gpe {

// The equation's coefficients during one stage. All are real, and none depends on the state.
struct Model {
  Formula potential;
  Formula g;
  Formula rotation;  // of time alone
  double mass = 1;
  double norm = 1;
};

struct Initial {
  struct Guess {};

  std::variant<Guess, Formula, ArrayFile> psi;
  std::optional<double> norm;  // what a given state is scaled to
};

// The fields as a deck's formulas name them.
std::map<std::string, formula::Value> fields();

class GpeProblem final : public Problem {
 public:
  Initial initial;
  std::vector<Model> models;  // one for each stage

  [[nodiscard]] Decomposition split(int offered_ranks) const override {
    return Decomposition::in_slabs(grid.points, offered_ranks);
  }
  [[nodiscard]] ArrayType field_type() const override { return {true, precision}; }
  [[nodiscard]] Variables variables() const override;
  [[nodiscard]] std::vector<NamedFormula> state_fields() const override;
  [[nodiscard]] std::vector<std::string> columns() const override;
  [[nodiscard]] std::vector<std::string> headline_columns() const override;
  [[nodiscard]] std::vector<Formula> coefficients(std::size_t stage) const override;
  [[nodiscard]] Index stage_bytes(std::size_t stage, const Decomposition& split) const override;
  [[nodiscard]] int remembered_fields(std::size_t stage) const override;
  [[nodiscard]] std::vector<Warning> warnings() const override;
  [[nodiscard]] std::vector<Warning> warnings(const Row& row) const override;
  void check_initial(Domain& domain, const Block& sample) const override;
  [[nodiscard]] bool has_initial_state() const override {
    return !std::holds_alternative<Initial::Guess>(initial.psi);
  }
  [[nodiscard]] std::unique_ptr<Solver> make_solver(Domain& domain) const override;
};

}  // namespace quench::gpe

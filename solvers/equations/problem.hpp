// A deck's own system: du_f/dt = rate_f(fields, their derivatives, x, t).
#pragma once

#include <optional>
#include <variant>

#include "solvers/integrators/rk4.hpp"
#include "solvers/problem/problem.hpp"

namespace quench::equations {

constexpr int kMaxFields = kFirstDerivedSlot / Rk4::kArraysOfField;

struct Unknown {
  std::string name;
  std::optional<std::size_t> first_complex_stage{};
  std::variant<Formula, ArrayFile> initial{};

  [[nodiscard]] bool is_complex(std::size_t stage) const {
    return first_complex_stage && *first_complex_stage <= stage;
  }
  // Its arrays and states are complex throughout if it is in any stage.
  [[nodiscard]] bool is_stored_complex() const { return first_complex_stage.has_value(); }
};

// Field `number` as the deck's formulas see it. Each has two variables.
formula::Value field_value(int number, bool complex);

enum class Method : std::uint8_t { kStencil, kSpectral };

// During one stage.
struct Model {
  Method method = Method::kStencil;
  int order = 4;
  std::vector<Formula> rates;  // these two by field
  std::vector<FaceConditions> walls;
  std::vector<std::pair<int, Formula>> wall_formulas;  // each with its face
};

class EquationsProblem final : public Problem {
 public:
  std::vector<Unknown> unknowns;
  std::vector<Model> models;            // one for each stage
  int max_fused_stages = Rk4::kStages;  // changes no bit

  [[nodiscard]] Decomposition split(std::size_t stage, int offered_ranks) const override;
  [[nodiscard]] ArrayType field_type(std::size_t stage) const override;
  [[nodiscard]] DifferenceScheme difference_scheme(std::size_t stage) const override;
  [[nodiscard]] std::vector<std::string> describe_method(std::size_t stage) const override;
  [[nodiscard]] Variables variables() const override;
  [[nodiscard]] std::vector<NamedFormula> state_fields() const override;
  [[nodiscard]] std::vector<std::string> columns() const override;
  [[nodiscard]] std::vector<std::string> headline_columns() const override;
  [[nodiscard]] std::vector<Formula> coefficients(std::size_t stage) const override;
  [[nodiscard]] Index stage_bytes(std::size_t stage, const Decomposition& split) const override;
  [[nodiscard]] int restart_fields(std::size_t stage) const override;
  [[nodiscard]] std::vector<Warning> check_stage(std::size_t stage, Domain& domain,
                                                 const Block& sample) const override;
  [[nodiscard]] std::vector<Formula> initial_formulas() const override;
  [[nodiscard]] bool has_initial_state() const override { return true; }
  [[nodiscard]] std::unique_ptr<Solver> make_solver(Domain& domain) const override;

  [[nodiscard]] int fields() const { return static_cast<int>(unknowns.size()); }
  [[nodiscard]] bool is_spectral(std::size_t stage) const {
    return models[stage].method == Method::kSpectral;
  }
  // Each field in its slot. A real one stays real in a complex array.
  [[nodiscard]] std::vector<formula::Value> loads(std::size_t stage) const;
  [[nodiscard]] SemiDiscreteSystem system(std::size_t stage) const;
  // How many arrays a stage holds at once.
  [[nodiscard]] int fields_needed(std::size_t stage) const;
};

}  // namespace quench::equations

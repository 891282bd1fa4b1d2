// A deck's own system: du_f/dt = rate_f(fields, their derivatives, x, t).
#pragma once

#include <optional>

#include "solvers/equations/walls.hpp"
#include "solvers/integrators/rk4.hpp"
#include "solvers/problem/problem.hpp"

namespace quench::equations {

// With more fields, a stencil's arrays would not fit the arguments of a kernel.
constexpr int kMaxFields = 64;

struct Unknown {
  std::string name;
  std::optional<std::size_t> first_complex_stage{};

  [[nodiscard]] bool is_complex(std::size_t stage) const {
    return first_complex_stage && *first_complex_stage <= stage;
  }
  // A field is stored complex throughout the run if it is complex in any stage.
  [[nodiscard]] bool is_stored_complex() const { return first_complex_stage.has_value(); }
};

// Field `number` as the deck's formulas see it. Each field has two variables, Re and Im.
Value field_value(int number, bool complex);

enum class Method : std::uint8_t { kStencil, kSpectral };

// The equations and their method during one stage.
struct Model {
  Method method = Method::kStencil;
  int order = 4;
  std::vector<Formula> rates{};                          // by field
  std::vector<WallRequests> requests{};                  // by field
  std::vector<FaceConditions> walls{};                   // by field
  std::vector<std::pair<int, Formula>> wall_formulas{};  // the boundary values, each with its face
};

// The fastest rate that the stage's method takes explicitly; see von_neumann.hpp.
Expr fastest_rate(const Stage& stage, const Model& model, const SemiDiscreteSystem& system);

class EquationsProblem final : public Problem {
 public:
  std::vector<Unknown> unknowns;
  std::vector<Model> models;  // one for each stage

  [[nodiscard]] std::vector<NamedFormula> state_fields() const override;
  [[nodiscard]] Variables variables() const override;
  [[nodiscard]] std::vector<std::string> columns() const override;
  [[nodiscard]] std::vector<std::string> headline_columns() const override;
  [[nodiscard]] std::optional<Series> series_of(const std::string& name,
                                                std::size_t stage) const override;
  [[nodiscard]] std::unique_ptr<StageModel> stage_model(std::size_t stage) const override;
  [[nodiscard]] std::unique_ptr<Solver> make_solver(Domain& domain) const override;

  [[nodiscard]] int fields() const { return static_cast<int>(unknowns.size()); }
  // The fields' values in a stage. A field that becomes complex only later is still real in it.
  [[nodiscard]] std::vector<Value> loads(std::size_t stage) const;
  [[nodiscard]] SemiDiscreteSystem system(std::size_t stage) const;
};

}  // namespace quench::equations

// The parts of a deck that mean the same for every equation, as typed values.
#pragma once

#include <array>
#include <complex>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "kernels/operations.hpp"
#include "solvers/base/clock.hpp"
#include "solvers/mesh/grid.hpp"
#include "solvers/stage/checks.hpp"

namespace quench {

// A deck's formula: of coordinates, the clock, random draws, and the problem's variables.
struct Formula {
  Value value;
  std::string origin;  // for messages: "deck.toml:12: gpe.potential"
};

// One row of diagnostics, by the name of the column.
using DiagnosticsRow = std::map<std::string, double>;

// The name of Stage::solid_mask in files.
constexpr const char* kSolidMaskDataset = "solid";

struct NamedFormula {
  std::string name;
  Formula formula;
};

// An integral or extreme of the formula's real part.
struct ReducedColumn {
  std::string name;
  Formula formula;
  ReduceOp op;
};

struct Probe {
  std::string name;
  Formula formula;
  std::array<double, kAxes> at;
};

// A slice, or an integral along the line of sight, written as a series of its own.
struct OutputView {
  std::string name;
  bool is_sum = false;
  AxisSet axes = 0;                // the axes that the view cuts or sums over
  std::array<double, kAxes> at{};  // a slice's coordinates along those axes
  std::optional<double> every;
  std::vector<NamedFormula> fields;

  // The view's grid. It has one point along `axes`: at the slice, or in the middle of the box.
  [[nodiscard]] Grid grid_of(Grid grid) const;
  // The view in words, as in "x = 0, y = 1.5" or "sum over y, z".
  [[nodiscard]] std::string describe() const;
};

struct VortexSearch {
  std::vector<int> fields;  // their places in the state, in rising order
  std::optional<Formula> where;
};

struct Observables {
  std::vector<ReducedColumn> columns;
  std::vector<Probe> probes;
  std::vector<NamedFormula> snapshot_fields;
  std::vector<OutputView> views;
  std::optional<VortexSearch> vortices;
  // The formulas that are evaluated at every point, which leaves out probes and slices. Columns and
  // sums are 0 outside the solid.
  [[nodiscard]] std::vector<Formula> formulas(const Expr& solid_mask) const;
  // Every formula, for changing in place.
  std::vector<Formula*> all_formulas();
};

// The three ways in which a stage proceeds.
struct FixedSteps {
  Index count = 0;
};
struct AdaptiveSteps {
  double tolerance = 0;  // on the error of a step
  double max_dt = std::numeric_limits<double>::infinity();
};
struct Stationary {
  const char* kind = "";  // the deck's name for it, such as "ground_state"
  double tolerance = 0;   // on the residual
  Index max_iterations = 0;
  // How many modes of the state the stage finds. If none, it changes the state instead.
  int modes = 0;
  std::string modes_origin{};
};

constexpr const char* kEvolveKind = "evolve";

struct Stage {
  std::string origin;
  Grid grid;
  std::string grid_origin;
  Boundaries boundaries{};
  // The axes that are periodic only because the deck names no boundary for them.
  AxisSet periodic_by_default = 0;
  // The mask is nonzero where the equation holds, and integrals and extremes cover only that.
  Expr solid_mask = 1;

  double start = 0;
  double duration = 0;  // 0 for a stationary stage
  std::variant<FixedSteps, AdaptiveSteps, Stationary> stepping;
  bool ignores_step_keys = false;  // whether it has a tolerance or a max_dt beside its dt
  bool has_white_noise = false;    // in its rates
  bool adds_vacuum_noise = false;  // in its `apply`, or in the initial state before it
  Checks checks;

  std::vector<NamedFormula> apply;
  // Whether nothing up to here has made the state rough on purpose: no jump, file or noise.
  bool starts_smooth = false;
  Observables observables;
  // The operators in `apply` and `observables`, which see them as variables after the problem's.
  std::vector<Expr> operators_in_apply;
  std::vector<Expr> operators_in_outputs;
  std::optional<double> snapshot_every;
  std::optional<double> diagnostics_every;

  // Moves the operators into their lists, given how many variables the problem has.
  void extract_operators(int variables);

  [[nodiscard]] bool is_adaptive() const { return std::holds_alternative<AdaptiveSteps>(stepping); }
  [[nodiscard]] bool is_stationary() const { return std::holds_alternative<Stationary>(stepping); }
  [[nodiscard]] bool finds_modes() const { return is_stationary() && stationary().modes > 0; }
  [[nodiscard]] bool relaxes() const { return is_stationary() && !finds_modes(); }
  [[nodiscard]] bool evolves() const { return duration > 0; }
  [[nodiscard]] const AdaptiveSteps& adaptive() const { return std::get<AdaptiveSteps>(stepping); }
  [[nodiscard]] const Stationary& stationary() const { return std::get<Stationary>(stepping); }
  // The number and the length of the fixed steps. Other stages have none.
  [[nodiscard]] Index steps() const {
    const auto* const fixed = std::get_if<FixedSteps>(&stepping);
    return fixed != nullptr ? fixed->count : 0;
  }
  [[nodiscard]] double dt() const {
    return steps() > 0 ? duration / static_cast<double>(steps()) : 0;
  }

  [[nodiscard]] const char* kind_name() const {
    return is_stationary() ? stationary().kind : kEvolveKind;
  }
  [[nodiscard]] bool has_solid_mask_file() const {
    return !solid_mask.is_constant() && !observables.snapshot_fields.empty();
  }

  // The last position. Positions count steps or iterations, or time where the steps are adaptive.
  [[nodiscard]] double end() const {
    if (is_adaptive()) return duration;
    return static_cast<double>(is_stationary() ? stationary().max_iterations : steps());
  }
  [[nodiscard]] Clock clock_at(double position) const {
    double elapsed = is_adaptive() ? position : position * dt();
    if (position >= end()) elapsed = duration;
    return {start + elapsed, elapsed};
  }
};

// A stored array, brought onto the grid.
struct ArrayFile {
  std::string origin;
  // Fills `values` with the points of a block, x fastest.
  using Reader = std::function<void(const Block& block, std::complex<double>* values)>;
  // Not collective. The file stays open while the reader lives.
  std::function<Reader()> open;
  // Whether the reader fills the block for one member of a batch after another. Otherwise all
  // members get the same array.
  bool has_members = false;
};

}  // namespace quench

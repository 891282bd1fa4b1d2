// The parts of a deck that mean the same for every equation, as typed values.
#pragma once

#include <array>
#include <complex>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "kernels/operations.hpp"
#include "solvers/mesh/grid.hpp"

namespace quench {

// The scalars that a deck's formulas may use. A solver's own scalars follow them.
enum ClockScalar : std::uint8_t { kTime, kStageTime, kClockScalars };
using Clock = std::array<double, kClockScalars>;

// A deck's formula: of coordinates, the clock, random draws, and the problem's variables.
struct Formula {
  formula::Value value;
  std::string origin;  // for messages: "deck.toml:12: gpe.potential"
};

struct NamedFormula {
  std::string name;
  Formula formula;
};

// An integral or extreme of the formula's real part.
struct ReducedColumn {
  std::string name;
  Formula formula;
  ReduceOp fold;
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
  AxisSet axes = 0;                // that it cuts or sums over
  std::array<double, kAxes> at{};  // of a slice, along those
  std::optional<double> every;
  std::vector<NamedFormula> fields;

  // With one point along those axes: at the slice, or in the middle of the box.
  [[nodiscard]] Grid grid_of(Grid grid) const;
  // "x = 0, y = 1.5", or "sum over y, z"
  [[nodiscard]] std::string describe() const;
};

struct VortexSearch {
  std::optional<Formula> where;
};

struct Observables {
  std::vector<ReducedColumn> columns;
  std::vector<Probe> probes;
  std::vector<NamedFormula> snapshot_fields;
  std::vector<OutputView> views;
  std::optional<VortexSearch> vortices;
  // Those that are evaluated at every point, which leaves out probes and slices. Columns and sums
  // are 0 outside `part`.
  [[nodiscard]] std::vector<Formula> formulas(const formula::Expr& part) const;
};

enum class StageKind : std::uint8_t { kEvolve, kGroundState, kSteadyState };
constexpr std::array<const char*, 3> kStageKindNames{"evolve", "ground_state", "steady_state"};

struct Stage {
  StageKind kind = StageKind::kEvolve;
  std::string origin;
  Grid grid;
  std::string grid_origin;
  Boundaries boundaries{};
  formula::Expr solid_mask =
      1;  // nonzero where the equation holds; integrals and extremes cover that
  std::vector<NamedFormula> apply;
  Observables observables;
  // The operators in those two, which see them as the variables that follow the problem's.
  std::vector<formula::Expr> operators_in_apply;
  std::vector<formula::Expr> operators_in_outputs;
  double start = 0;

  // For evolving.
  double duration = 0;
  Index steps = 0;
  bool adaptive = false;  // the stepper chooses them, and `steps` is unused
  double max_dt = std::numeric_limits<double>::infinity();
  std::optional<double> snapshot_every;
  std::optional<double> diagnostics_every;

  double tolerance = 0;      // of solves and of free steps
  Index max_iterations = 0;  // of solves

  // Moves the operators into their lists, given how many variables the problem has.
  void extract_operators(int variables);

  [[nodiscard]] bool is_stationary() const { return kind != StageKind::kEvolve; }
  [[nodiscard]] bool has_solid_mask_file() const {
    return !solid_mask.is_constant() && !observables.snapshot_fields.empty();
  }
  [[nodiscard]] const char* kind_name() const { return kStageKindNames[static_cast<int>(kind)]; }
  [[nodiscard]] double dt() const { return steps > 0 ? duration / static_cast<double>(steps) : 0; }

  // The last position. Positions count steps or iterations, or time where the steps are free.
  [[nodiscard]] double end() const {
    if (adaptive) return duration;
    return static_cast<double>(is_stationary() ? max_iterations : steps);
  }

  [[nodiscard]] Clock clock_at(double position) const {
    double elapsed = adaptive ? position : position * dt();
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
};

// Of a range of variants, each a formula or some other source.
template <class Sources>
std::vector<Formula> formulas_among(const Sources& sources) {
  std::vector<Formula> all;
  for (const auto& source : sources) {
    if (const auto* formula = std::get_if<Formula>(&source)) all.push_back(*formula);
  }
  return all;
}

// `expr` as it will be `delay` later.
formula::Expr delayed(const formula::Expr& expr, double delay);
// `expr` with the clock stopped.
formula::Expr frozen(const formula::Expr& expr, const Clock& clock);

}  // namespace quench

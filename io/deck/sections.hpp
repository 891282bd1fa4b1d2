// Readers of the sections that every kind of deck has.
#pragma once

#include "io/deck/deck.hpp"
#include "io/deck/scope.hpp"

namespace quench::io {

Precision read_precision(const Entry& entry);

int read_dimensions(const Entry& grid);
Grid read_grid(const Entry& grid, const Scope& scope);
// A stage's: the keys that it lacks stay as they were.
Grid read_grid(const Entry& grid, const Scope& scope, Grid result);
[[noreturn]] void refuse_missing_axis(const Entry& entry, int dimensions);

// What an equation's stages may be.
struct StageRules {
  std::optional<StageKind> solve;
  bool chooses_steps;  // where a stage has no dt
  bool complex;        // its fields
  bool has_order = true;
};

// A stage's kind, steps, tolerances and `apply`. The equation reads its `method`.
Stage read_stage(const Entry& entry, const Scope& scope, Precision precision,
                 const StageRules& rules);

int read_order(const Entry& stage, const Scope& scope);

OutputSettings read_output_settings(const Entry& output, const Scope& scope, Precision precision);

CheckpointSettings read_checkpoint_settings(const Entry& checkpoint, const Scope& scope);

// What a problem measures and writes when the deck does not say.
struct OutputDefaults {
  std::vector<std::string> snapshot_fields;
  std::string probed_field;
  std::vector<std::string> angles{};  // fields that sums leave out
  bool has_vortices = false;
};

std::vector<NamedFormula> default_fields(const Scope& scope, const OutputDefaults& defaults);
std::vector<NamedFormula> read_fields(const Entry& list, const Scope& scope);
// If it lies outside the box, the message blames `owner`.
double read_coordinate(const Entry& entry, const Entry& owner, const Scope& scope, const Grid& grid,
                       int axis);

// The stage must have its snapshots' fields and interval.
std::vector<OutputView> read_views(const Entry& views, const Scope& scope,
                                   const OutputDefaults& defaults, const Stage& stage);

// Sets the stage's observables, and the intervals that it does not set itself.
void read_stage_output(const Entry& output, const Scope& scope, const Problem& problem,
                       const OutputDefaults& defaults, Stage& stage);

}  // namespace quench::io

// Readers of the sections that every kind of deck has.
#pragma once

#include "io/deck/deck.hpp"
#include "io/deck/scope.hpp"

namespace quench::io {

Precision read_precision(const Entry& entry);

int read_dimensions(const Entry& grid);
Geometry read_geometry(const Entry& grid);
Grid read_grid(const Entry& grid, const Scope& scope);
// Reads a stage's grid. The keys that it lacks keep their values from `result`.
Grid read_grid(const Entry& grid, const Scope& scope, Grid result);
[[noreturn]] void refuse_missing_axis(const Entry& entry, int dimensions);

// Reads the `checks` of the deck or of a stage. The checks that it does not name stay as given.
Checks read_checks(const Entry& owner, const Scope& scope, Checks checks = {});

// The kinds of stage, and their keys, that an equation allows.
struct StageRules {
  std::optional<const char*> solve;  // the kind of its stationary stages, if it has any
  bool complex;                      // whether its fields may be complex
  bool has_order = true;
  std::vector<std::string> solve_keys{};  // further keys of a stationary stage, for its own reader
  int most_modes = 0;  // that a stage of kind "modes" may ask for, if there is that kind
};

// Reads a stage's kind, steps, tolerances and `apply`. The equation's reader reads its `method`.
Stage read_stage(const Entry& entry, const Scope& scope, Precision precision,
                 const StageRules& rules);

int read_order(const Entry& stage, const Scope& scope);

OutputSettings read_output_settings(const Entry& output, const Scope& scope, Precision precision);

CheckpointSettings read_checkpoint_settings(const Entry& checkpoint, const Scope& scope);

// Reads [ensemble], if the deck has one. Once the problem of its first member is read, which has
// these columns, complete_ensemble finds what the members differ in.
std::optional<Ensemble> read_ensemble(const Entry& root, const Scope& scope);
void complete_ensemble(const Entry& root, const Problem& problem,
                       std::span<const std::string> columns, Ensemble& ensemble);

// What a problem measures and writes when the deck does not say.
struct OutputDefaults {
  std::vector<std::string> snapshot_fields;
  std::string probed_field;
  std::vector<std::string> angles{};  // phases, which a view that sums leaves out
};

std::vector<NamedFormula> default_fields(const Scope& scope, const OutputDefaults& defaults);
std::vector<NamedFormula> read_fields(const Entry& list, const Scope& scope);
// Reads a coordinate along an axis. If it lies outside the box, the error names `owner`.
double read_coordinate(const Entry& entry, const Entry& owner, const Scope& scope, const Grid& grid,
                       int axis);

// Reads [output.views]. The stage must already have its grid, snapshot fields and snapshot
// interval.
std::vector<OutputView> read_views(const Entry& views, const Scope& scope,
                                   const OutputDefaults& defaults, const Stage& stage);

// Sets the stage's observables, and the intervals that it does not set itself.
void read_stage_output(const Entry& output, const Scope& scope, const Problem& problem,
                       const OutputDefaults& defaults, Stage& stage);

// Completes the search for vortices. Which fields are complex is known only once the whole deck is
// read.
void choose_vortex_fields(const Entry& output, Problem& problem);

}  // namespace quench::io

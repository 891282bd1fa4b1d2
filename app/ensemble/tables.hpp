// Turns the rows that the members have made into those of members.csv and diagnostics.csv.
#pragma once

#include "app/ensemble/ensemble_stage.hpp"
#include "app/output/run_files.hpp"

namespace quench::app {

// On the root. Appends these PendingOutput::rows and their means, and notes the last in the
// summary.
void write_rows(const EnsembleStage& stage, std::span<const double> rows, RunFiles& files);

}  // namespace quench::app

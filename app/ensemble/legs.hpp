// A leg is a stretch of a stage through which each batch goes in its turn. Output is written as a
// leg ends, so short legs show results soon and hold few in memory. But each costs every batch a
// trip to the host and a new stepper.
#pragma once

#include "app/ensemble/ensemble_stage.hpp"

namespace quench::app {

// The position at which the leg that begins at `start` ends. It depends on nothing that differs
// between ranks.
double end_of_leg(const EnsembleStage& stage, double start);

}  // namespace quench::app

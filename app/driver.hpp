// The one time loop, for every equation and every kind of stage.
#pragma once

#include "app/preflight.hpp"
#include "app/recorder.hpp"

namespace quench::app {

// Collective. Runs all the stages.
void drive(const Problem& problem, Started started, Domain& domain, Recorder& recorder, Log& log,
           bool quiet);

}  // namespace quench::app

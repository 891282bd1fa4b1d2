// Brings a solver to a checkpoint or a state. It is collective.
#pragma once

#include "app/driver/preflight.hpp"
#include "io/run/checkpoints.hpp"

namespace quench::app {

RunState restore(const Problem& problem, const io::RestartPoint& point, Domain& domain, Log& log);
// Starts the stage that follows the point, on a domain of its own.
RunState take_over(const Problem& problem, const io::RestartPoint& point, Domain& domain, Log& log);

}  // namespace quench::app

// Brings a solver to a checkpoint or a state. It is collective.
#pragma once

#include "app/preflight.hpp"
#include "io/checkpoints.hpp"

namespace quench::app {

Started restore(const Problem& problem, const io::RestartPoint& point, Domain& domain, Log& log);
// Starts the stage that follows the point, on a domain of its own.
Started take_over(const Problem& problem, const io::RestartPoint& point, Domain& domain, Log& log);

}  // namespace quench::app

// The one time loop, for every equation and every kind of stage.
#pragma once

#include "app/driver/preflight.hpp"
#include "app/driver/stop_policy.hpp"
#include "app/output/recorder.hpp"

namespace quench::app {

// What every stage of a job works with.
struct Job {
  const Problem& problem;
  Domain& domain;
  Recorder& recorder;
  StopPolicy& watch;
  Log& log;
  bool quiet;
};

// Collective. Runs the remaining stages, or stops at a checkpoint when the watch says so. Where a
// stage needs another domain, it stops and gives the point from which to go on.
std::optional<io::RestartPoint> drive(const Job& job, RunState started);

}  // namespace quench::app

// The one time loop, for every equation and every kind of stage.
#pragma once

#include "app/job_watch.hpp"
#include "app/preflight.hpp"
#include "app/recorder.hpp"

namespace quench::app {

// What every stage of a job works with.
struct Job {
  const Problem& problem;
  Domain& domain;
  Recorder& recorder;
  JobWatch& watch;
  Log& log;
  bool quiet;
};

// Collective. Runs the remaining stages, or stops at a checkpoint when the watch says so. Where a
// stage needs another domain, it stops and gives the point from which to go on.
std::optional<io::RestartPoint> drive(const Job& job, Started started);

}  // namespace quench::app

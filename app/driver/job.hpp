// One job of a run: takes a Simulation through its remaining stages and records them in the run
// directory, until they have finished or the StopPolicy ends the job. All of it is collective.
#pragma once

#include "app/driver/simulation.hpp"
#include "app/driver/stop_policy.hpp"
#include "app/output/recorder.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/problem/sampling.hpp"

namespace quench::app {

class Job {
 public:
  // The simulation must have been started or resumed, and the directory options.output claimed.
  // Output that is later than the summary `earlier` is deleted.
  Job(Simulation& simulation, const io::Deck& deck, const Options& options, Index queue_bytes,
      Log& log, const io::Summary& earlier = {}, SamplingValues sampling = {});

  Recorder& recorder() { return recorder_.value(); }

  // Runs the stages and writes summary.json, also after a failure. Returns whether the run has
  // finished.
  bool run();
  // Runs the stages, and may leave frames waiting to be written.
  void run_stages();

 private:
  void change_domain();
  void write_summary(const char* status);
  void record_failure(const std::string& error, Failure failure) noexcept;

  Simulation& simulation_;
  const Options& options_;
  Index queue_bytes_;
  Log& log_;
  StopPolicy stop_policy_;
  RunFiles files_;
  std::optional<Recorder> recorder_;  // empty while the domain changes
  Index attempted_stage_ = 0;         // the stage to blame for a numerical failure, from 1
  SamplingValues sampling_;
  io::CheckRecord next_checks_;  // what the checks have seen of the next stage before it begins
};

}  // namespace quench::app

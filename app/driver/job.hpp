// One job of a run: takes a Simulation through its remaining stages and records them in the run
// directory, until they have finished or the StopPolicy ends the job. All of it is collective.
#pragma once

#include "app/driver/recorded_job.hpp"
#include "app/driver/simulation.hpp"
#include "app/output/recorder.hpp"
#include "solvers/problem/sampling.hpp"

namespace quench::app {

class Job final : public RecordedJob {
 public:
  // The simulation must have been started or resumed.
  Job(Simulation& simulation, const JobInputs& inputs, SamplingValues sampling = {});

  Recorder& recorder() { return recorder_.value(); }

  void run_stages() override;

 private:
  void flush() override { recorder().flush(); }
  SeriesRecorder* series() override { return recorder_ ? &recorder_->series() : nullptr; }
  void change_domain();

  Simulation& simulation_;
  std::optional<Recorder> recorder_;  // empty while the domain changes
  SamplingValues sampling_;
  io::CheckRecord next_checks_;  // what the checks have seen of the next stage before it begins
};

}  // namespace quench::app

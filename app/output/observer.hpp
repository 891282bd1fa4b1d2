// The interface of optional outputs. To add one, derive a class in a file of its own, declare its
// factory here, and add a line to StageMonitor's constructor.
#pragma once

#include <memory>

#include "app/output/run_files.hpp"

namespace quench::app {

class StageMonitor;

// An observer lives for one stage, and prepares its kernels in its constructor. All its methods are
// collective. A simulation that writes no files calls only `measure`. A table that spans stages
// belongs in RunFiles, which syncs it before each checkpoint.
class Observer {
 public:
  virtual ~Observer() = default;

  // Adds the observer's columns, which Deck::columns must list, to each member's row of
  // diagnostics.
  virtual void measure(const State& /*state*/, std::span<DiagnosticsRow> /*rows*/) {}
  // Called once when a job begins or resumes the stage.
  virtual void write_at_start(RunFiles& /*files*/) {}
  // Called at each time at which a snapshot is due, even if the deck lists no snapshot fields.
  virtual void write_at_snapshot(RunFiles& /*files*/) {}
  // Called when the stage has finished, even if it has failed to converge.
  virtual void write_at_end(RunFiles& /*files*/) {}
};

std::unique_ptr<Observer> make_modes_observer(StageMonitor& monitor);
std::unique_ptr<Observer> make_solid_mask_observer(StageMonitor& monitor);
std::unique_ptr<Observer> make_vortex_observer(StageMonitor& monitor);

}  // namespace quench::app

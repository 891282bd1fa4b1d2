// The time loop, which serves every equation and every kind of stage.
#pragma once

#include "app/driver/simulation.hpp"
#include "app/driver/stop_policy.hpp"
#include "app/output/recorder.hpp"

namespace quench::app {

// Collective. Begins or continues the simulation's stage, and records it. Returns true at the
// stage's end, and false if the policy has stopped it at a checkpoint. A check that fails writes a
// checkpoint too, and throws a NumericalError. A new stage's record begins as `so_far`.
bool run_stage(Simulation& simulation, Recorder& recorder, StopPolicy& stop_policy, Log& log,
               bool quiet, const io::CheckRecord& so_far);

}  // namespace quench::app

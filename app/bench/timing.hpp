#pragma once

#include <functional>

#include "app/driver/simulation.hpp"
#include "io/file/json.hpp"

namespace quench::app {

constexpr int kUsualBatches = 5;

// Seconds for one repetition, over several batches.
struct Timing {
  double median = 0;
  double least = 0;
  double most = 0;
};

// work(n) does n repetitions. After a warm-up, each batch has enough of them to last a while.
Timing time_repeated(Backend& backend, const std::function<void(Index)>& work,
                     const Communicator& ranks = Communicator::self(), int batches = kUsualBatches);

io::Json to_json(const Timing& timing);

// The benchmark reports RKL2 by the Runge-Kutta stage. Returns the share of a step that one such
// stage is, and 1 for every other method.
double share_of_step(const Stepper& stepper);

// Times a step of a simulation that has been started, or of a new one on one rank.
Timing time_steps(Simulation& simulation, int batches = kUsualBatches);
Timing time_steps(const Problem& problem, Backend& backend, int batches = kUsualBatches);

// Counts the bytes and the arithmetic of a step.
Workload work_of_step(Simulation& simulation);

}  // namespace quench::app

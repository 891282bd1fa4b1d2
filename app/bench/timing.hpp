// Times repeated work on a back end, and the steps of a Simulation.
#pragma once

#include <functional>

#include "app/driver/simulation.hpp"
#include "io/file/json.hpp"

namespace quench::app {

constexpr int kUsualBatches = 5;

// The seconds that one repetition takes: their median and their range over several batches.
struct Timing {
  double median = 0;
  double least = 0;
  double most = 0;
};

// Collective. work(n) must do n repetitions. After a warm-up, each batch has enough of them to last
// 50 ms, and the slowest rank's time counts.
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

#include "app/bench/timing.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <vector>

#include "app/setup/format.hpp"
#include "solvers/heat/stage/steppers.hpp"

namespace quench::app {

Timing time_repeated(Backend& backend, const std::function<void(Index)>& work,
                     const Communicator& ranks, int batches) {
  constexpr double kBatchSeconds = 0.05;
  const auto time_batch = [&](Index repetitions) {
    backend.synchronize();
    ranks.barrier();
    const Stopwatch stopwatch;
    work(repetitions);
    backend.synchronize();
    return ranks.allreduce(stopwatch.seconds(), ReduceOp::kMax);
  };

  // Split steps alternate in direction, and a stencil kernel fuses up to four Euler steps.
  Index repetitions = 4;
  time_batch(repetitions);
  while (time_batch(repetitions) < kBatchSeconds) repetitions *= 2;
  std::vector<double> seconds(batches);
  for (double& one : seconds) one = time_batch(repetitions) / static_cast<double>(repetitions);
  std::ranges::sort(seconds);
  return {seconds[batches / 2], seconds.front(), seconds.back()};
}

io::Json to_json(const Timing& timing) {
  return io::Json{{"median", timing.median}, {"least", timing.least}, {"most", timing.most}};
}

double share_of_step(const Stepper& stepper) {
  const auto* const of_heat = dynamic_cast<const heat::HeatStepper*>(&stepper);
  return of_heat == nullptr ? 1 : of_heat->steps_per_evaluation();
}

Timing time_steps(Simulation& simulation, int batches) {
  Stepper& stepper = simulation.stepper();
  const Timing timing = time_repeated(
      simulation.backend(), [&](Index steps) { stepper.advance(steps); }, simulation.ranks(),
      batches);
  stepper.diagnose_members(
      stepper.state());  // throws if the state has diverged, which voids the timing
  const double share = share_of_step(stepper);
  return {timing.median * share, timing.least * share, timing.most * share};
}

Timing time_steps(const Problem& problem, Backend& backend, int batches) {
  Simulation simulation(problem, backend);
  simulation.start();
  return time_steps(simulation, batches);
}

Workload work_of_step(Simulation& simulation) {
  constexpr Index kSteps = 48;  // a multiple of every number of steps that a kernel may fuse
  simulation.domain().work_done().emplace();
  simulation.stepper().advance(kSteps);
  const Workload done = std::exchange(simulation.domain().work_done(), std::nullopt).value();
  const double share = share_of_step(simulation.stepper()) / kSteps;
  return {done.bytes * share, done.operations * share};
}

}  // namespace quench::app

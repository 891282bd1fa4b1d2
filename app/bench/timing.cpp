#include "app/bench/timing.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <vector>

#include "app/setup/format.hpp"
#include "solvers/heat/rkl2.hpp"

namespace quench::app {

Timing time_repeated(Backend& backend, const std::function<void(Index)>& work,
                     const Communicator& ranks, int batches) {
  constexpr double kBatchSeconds = 0.05;
  const auto time_batch = [&](Index repetitions) {
    backend.synchronize();
    ranks.barrier();
    const Stopwatch watch;
    work(repetitions);
    backend.synchronize();
    return ranks.allreduce(watch.seconds(), ReduceOp::kMax);
  };

  Index repetitions = 4;  // split steps alternate, and a pass holds up to four Euler steps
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

double steps_share(const Subject& subject) {
  const auto* const rkl2 = dynamic_cast<const heat::Rkl2*>(subject.stepper.get());
  return rkl2 == nullptr
             ? 1
             : static_cast<double>(rkl2->step()) / static_cast<double>(rkl2->stages_taken());
}

Timing time_steps(const Subject& subject, int batches) {
  Stepper& stepper = *subject.stepper;
  const Timing timing = time_repeated(
      subject.domain.backend(), [&](Index steps) { stepper.advance(steps); },
      subject.domain.ranks(), batches);
  stepper.diagnose(stepper.state());  // a broken state would time nothing real
  const double share = steps_share(subject);
  return {timing.median * share, timing.least * share, timing.most * share};
}

Workload work_of_step(Subject& subject) {
  constexpr Index kSteps = 48;  // whole passes of any depth
  Workload& done = subject.domain.work_done() = {};
  subject.stepper->advance(kSteps);
  const double share = steps_share(subject) / kSteps;
  return {done.bytes * share, done.operations * share};
}

}  // namespace quench::app

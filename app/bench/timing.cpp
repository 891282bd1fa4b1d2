#include "app/bench/timing.hpp"

#include <algorithm>
#include <array>

#include "app/units.hpp"
#include "solvers/heat/rkl2.hpp"

namespace quench::app {

Timing time_repeated(Backend& backend, const std::function<void(Index)>& work,
                     const Communicator& ranks) {
  constexpr double kBatchSeconds = 0.05;
  constexpr int kBatches = 5;
  const auto time_batch = [&](Index repetitions) {
    backend.synchronize();
    ranks.barrier();
    const Stopwatch watch;
    work(repetitions);
    backend.synchronize();
    return ranks.fold(watch.seconds(), Fold::kMax);
  };

  Index repetitions = 4;  // split steps alternate, and a pass holds up to four Euler steps
  time_batch(repetitions);
  while (time_batch(repetitions) < kBatchSeconds) repetitions *= 2;
  std::array<double, kBatches> seconds{};
  for (double& one : seconds) one = time_batch(repetitions) / static_cast<double>(repetitions);
  std::ranges::sort(seconds);
  return {seconds[kBatches / 2], seconds.front(), seconds.back()};
}

io::JsonObject to_json(const Timing& timing) {
  return io::JsonObject{{"median", timing.median}, {"least", timing.least}, {"most", timing.most}};
}

Timing time_steps(const Subject& subject) {
  Stepper& stepper = *subject.stepper;
  Timing timing = time_repeated(
      subject.domain.backend(), [&](Index steps) { stepper.advance(steps); },
      subject.domain.ranks());
  stepper.diagnose(stepper.state());  // a broken state would time nothing real
  if (const auto* rkl2 = dynamic_cast<const heat::Rkl2*>(&stepper)) {
    const double share =
        static_cast<double>(rkl2->step()) / static_cast<double>(rkl2->stages_taken());
    timing = {timing.median * share, timing.least * share, timing.most * share};
  }
  return timing;
}

}  // namespace quench::app

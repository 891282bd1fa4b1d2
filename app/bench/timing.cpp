#include "app/bench/timing.hpp"

#include <algorithm>
#include <array>

#include "app/units.hpp"

namespace quench::app {

Timing time_repeated(Backend& backend, const std::function<void(Index)>& work) {
  constexpr double kBatchSeconds = 0.05;
  constexpr int kBatches = 5;
  const auto time_batch = [&](Index repetitions) {
    backend.synchronize();
    const Stopwatch watch;
    work(repetitions);
    backend.synchronize();
    return watch.seconds();
  };

  Index repetitions = 4;  // split steps alternate, and a pass holds up to four Euler steps
  time_batch(repetitions);
  while (time_batch(repetitions) < kBatchSeconds) repetitions *= 2;
  std::array<double, kBatches> seconds{};
  for (double& one : seconds) one = time_batch(repetitions) / static_cast<double>(repetitions);
  std::ranges::sort(seconds);
  return {seconds[kBatches / 2], seconds.front(), seconds.back()};
}

}  // namespace quench::app

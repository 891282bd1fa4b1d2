#pragma once

#include <functional>

#include "kernels/backend.hpp"

namespace quench::app {

// Seconds for one repetition, over several batches.
struct Timing {
  double median = 0;
  double least = 0;
  double most = 0;
};

// work(n) does n repetitions. After a warm-up, each batch has enough of them to last a while.
Timing time_repeated(Backend& backend, const std::function<void(Index)>& work);

}  // namespace quench::app

// Tunes the launch shapes of a case's GPU kernels by coordinate descent: it times the options of
// one topic at a time, and keeps one only if it is clearly faster.
#pragma once

#include <functional>

#include "app/setup/log.hpp"
#include "kernels/cuda/plan/tuning.hpp"

namespace quench::app {

// time() must prepare the case afresh under `tuning`, and return the seconds of a step. The search
// skips the topics in `settled`, and adds those that it has searched.
void search_options(cuda::Tuning& tuning, std::set<std::string>& settled,
                    const std::function<double()>& time, Log& log);

}  // namespace quench::app

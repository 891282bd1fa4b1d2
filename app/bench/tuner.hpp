// Tries the options of a case's kernels, a topic at a time, and keeps those that are clearly
// faster.
#pragma once

#include <functional>

#include "app/setup/log.hpp"
#include "kernels/cuda/plan/tuning.hpp"

namespace quench::app {

// time() prepares the case afresh under `tuning`, and gives the seconds of a step. The topics in
// `settled` are left alone, and it gains those that are searched.
void search_options(cuda::Tuning& tuning, std::set<std::string>& settled,
                    const std::function<double()>& time, Log& log);

}  // namespace quench::app

// Measures a GPU's power through the energy counter of NVML.
#pragma once

#include <functional>
#include <optional>

#include "kernels/cuda/backend.hpp"

namespace quench::app {

// Returns the mean power while burst(), which queues some milliseconds of work, is repeated.
// Returns nothing if NVML is missing or does not answer.
std::optional<double> watts_during(const cuda::Gpu& gpu, Backend& backend,
                                   const std::function<void()>& burst);

}  // namespace quench::app

// A card's own count of the energy that it has drawn.
#pragma once

#include <functional>
#include <optional>

#include "kernels/cuda/backend.hpp"

namespace quench::app {

// The mean power while burst() is repeated, which queues some milliseconds of work. Nothing where
// NVML is missing or does not answer.
std::optional<double> watts_during(const cuda::Gpu& gpu, Backend& backend,
                                   const std::function<void()>& burst);

}  // namespace quench::app

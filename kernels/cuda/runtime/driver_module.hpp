// The Module that runs on a real card, through NVRTC and the CUDA driver.
#pragma once

#include <memory>

#include "kernels/cuda/runtime/module.hpp"
#include "kernels/cuda/runtime/stream.hpp"

namespace quench::cuda {

// Compiles `source` on another thread, for the current device, and launches it on `stream`.
std::unique_ptr<Module> make_driver_module(const ModuleSource& source, int capability,
                                           std::shared_ptr<Stream> stream);

}  // namespace quench::cuda

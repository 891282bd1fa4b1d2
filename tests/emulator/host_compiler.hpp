// Stands in for NVRTC in the emulator.
#pragma once

#include <future>
#include <string>

#include "tests/emulator/thread_context.hpp"

namespace quench::emulator {

// Compiles generated CUDA text with the host's compiler and loads it, once for each text.
std::shared_future<const EmulatedKernel*> compile_for_host(const std::string& source);

}  // namespace quench::emulator

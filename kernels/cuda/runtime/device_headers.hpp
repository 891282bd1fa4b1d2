// The text of the device headers, which NVRTC needs when the program runs.
#pragma once

#include <span>

namespace quench::cuda {

struct DeviceHeader {
  const char* path;  // as generated kernels include it
  const char* text;
};

// The files of kernels/cuda/device, which the build embeds in the program.
std::span<const DeviceHeader> device_headers();

}  // namespace quench::cuda

// Chooses the device that each rank computes on, and finds that rank's share of it.
#pragma once

#include <memory>
#include <optional>

#include "app/setup/options.hpp"
#include "kernels/cuda/backend.hpp"
#include "kernels/cuda/plan/tuning.hpp"
#include "solvers/base/errors.hpp"

namespace quench::app {

struct Hardware {
  std::unique_ptr<Backend> backend;
  std::optional<cuda::Gpu> gpu{};
  std::string why_no_gpu{};  // set if a GPU would have been used
  int sharers = 1;           // ranks that draw on the same memory, this one included
  Index available_bytes = 0;
  Index queue_bytes = 0;  // host memory for snapshots that wait to be written
  std::vector<Warning> warnings{};

  // For example "GPU 0, NVIDIA H100", or "CPU, 2 threads (no NVIDIA driver is installed)"
  [[nodiscard]] std::string description() const;
  [[nodiscard]] cuda::Tuning* tuning() const;  // null on the CPU
};

// Collective. All ranks take the same kind of device: a GPU, chosen by the rank on the node, or
// a share of the node's cores.
Hardware claim_hardware(const Communicator& ranks, DeviceOption device, FftOption fft);

}  // namespace quench::app

// The GPU back end. A build without the CUDA toolkit has these functions too, and finds no GPU.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/backend.hpp"

namespace quench::cuda {

struct Gpu {
  int ordinal;
  std::string name;
  int capability;  // the compute capability, as 10 * major + minor
  Index bytes;
  std::string identity;  // the card's UUID, the same in every process
};

struct Survey {
  std::vector<Gpu> gpus;
  std::string why_none;
  bool is_broken = false;  // there is a driver or a card, but it cannot be used
};

// The CUDA toolkit's version, which is empty in a build without it.
std::string toolkit_version();

Survey find_gpus();
std::unique_ptr<Backend> make_backend(const Gpu& gpu, FftChoice fft);

}  // namespace quench::cuda

// Reads and writes the file that keeps the choices of `quench bench --tune`, by model of GPU.
#pragma once

#include <filesystem>

#include "kernels/cuda/plan/tuning.hpp"

namespace quench::app {

// Returns $QUENCH_TUNING, or else quench/tuning.json in the user's cache folder. The path is empty
// if there is neither.
std::filesystem::path tuning_path();

// A missing file holds no choices. Throws a runtime_error if the file cannot be understood.
cuda::Tuning::Choices read_tuning(const std::filesystem::path& path, const std::string& card);
// Keeps the choices of other GPUs. Throws like read_tuning.
void write_tuning(const std::filesystem::path& path, const std::string& card,
                  const cuda::Tuning::Choices& choices);

}  // namespace quench::app

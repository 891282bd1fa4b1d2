// Where the winners of `quench bench --tune` are kept, by card.
#pragma once

#include <filesystem>

#include "kernels/cuda/plan/tuning.hpp"

namespace quench::app {

// $QUENCH_TUNING, or else quench/tuning.json in the user's cache folder. Empty if there is neither.
std::filesystem::path tuning_path();

// No file has no choices. Both throw a runtime_error for one that cannot be understood.
cuda::Tuning::Choices read_tuning(const std::filesystem::path& path, const std::string& card);
// Leaves the other cards' choices as they are.
void write_tuning(const std::filesystem::path& path, const std::string& card,
                  const cuda::Tuning::Choices& choices);

}  // namespace quench::app

// Compiled CUDA text, which a card or the tests' emulator can launch.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "kernels/cuda/plan/launch_geometry.hpp"
#include "kernels/cuda/plan/module_source.hpp"

namespace quench::cuda {

class Module {
 public:
  enum class Entry : std::uint8_t { kRun, kFinish };

  virtual ~Module() = default;

  // Waits for the compiler, and loads the kernels.
  virtual void load() = 0;
  virtual void launch(Entry entry, const Geometry& geometry,
                      std::span<const std::byte> arguments) = 0;
};

// The symbol of one of a module's kernels. The prefix keeps it apart from CUDA's and C++'s names.
inline std::string entry_name(const std::string& name, Module::Entry entry) {
  return "quench_" + name + (entry == Module::Entry::kRun ? "" : "_finish");
}

}  // namespace quench::cuda

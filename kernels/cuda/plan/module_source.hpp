// What the code generator hands to the compiler.
#pragma once

#include <compare>
#include <string>

#include "kernels/base/block.hpp"

namespace quench::cuda {

struct ModuleSource {
  // A profiler shows the two kernels as quench_NAME and quench_NAME_finish.
  std::string name;
  // Defines the kernels QUENCH_RUN and QUENCH_FINISH, which both take one Args. The second combines
  // the blocks' partial reductions.
  std::string text;
  Index shared_bytes = 0;  // the dynamic shared memory of a block

  auto operator<=>(const ModuleSource&) const = default;  // NOLINT(modernize-use-nullptr)
};

}  // namespace quench::cuda

#pragma once

#include <cstdint>

namespace quench::io {

inline constexpr const char* kVersion = QUENCH_VERSION;

// Of snapshots, states, checkpoints and summary.json.
inline constexpr std::int64_t kFileFormat = 2;

}  // namespace quench::io

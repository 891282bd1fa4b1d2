// The versions of the program and of its files.
#pragma once

#include <cstdint>

namespace quench::io {

inline constexpr const char* kVersion = QUENCH_VERSION;

// The format number that the files of a single run state. Earlier formats are still read.
inline constexpr std::int64_t kFileFormat = 2;
// The format number of an ensemble's files, which is the newest that can be read.
inline constexpr std::int64_t kEnsembleFormat = 3;

}  // namespace quench::io

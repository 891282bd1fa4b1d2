// The versions of the program and of its files.
#pragma once

#include <cstdint>

namespace quench::io {

inline constexpr const char* kVersion = QUENCH_VERSION;

// The format number that every output file states. Files of earlier formats are still read.
inline constexpr std::int64_t kFileFormat = 2;
// That of an ensemble's files, and the newest that can be read.
inline constexpr std::int64_t kEnsembleFormat = 3;

}  // namespace quench::io

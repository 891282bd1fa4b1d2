// Finds dotted keys that are too deep before toml++ sees them. It makes and frees their tables by
// recursion without a limit, and would overflow the stack.
#pragma once

#include <optional>
#include <string_view>

namespace quench::io {

constexpr int kMaxKeyParts = 64;

// The byte at which a key of the TOML text has too many parts, if any has.
std::optional<std::size_t> find_deep_key(std::string_view text);

}  // namespace quench::io

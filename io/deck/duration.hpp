// Parses spans of wall-clock time, as people and schedulers write them.
#pragma once

#include <optional>
#include <string_view>

namespace quench::io {

constexpr const char* kDurationForms = "a time such as 20s, 90m, 1h30m, 11:50:00 or 2-00:00:00";

// The duration in seconds, or nothing if the text is none. A bare number counts seconds, and a
// single colon separates minutes from seconds.
std::optional<double> parse_duration(std::string_view text);

}  // namespace quench::io

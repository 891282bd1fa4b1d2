#pragma once

#include <span>
#include <string>
#include <string_view>

namespace quench::formula {

std::string lower_case(std::string_view text);

// "; did you mean 'NAME'?" for the known name nearest to `typed`, or nothing if none is near.
std::string did_you_mean(std::string_view typed, std::span<const std::string> known);

}  // namespace quench::formula

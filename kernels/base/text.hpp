// Helpers for reading the text, and matching the names, that a user types.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace quench::formula {

std::string lower_case(std::string_view text);

// The parts between the separators, empty ones included. An empty text has one empty part.
std::vector<std::string> split(const std::string& text, char separator);

// The advice "; did you mean 'NAME'?" with the known name nearest to `typed`. The text is empty if
// no name is near.
std::string did_you_mean(std::string_view typed, std::span<const std::string> known);

}  // namespace quench::formula

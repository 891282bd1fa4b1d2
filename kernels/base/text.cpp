#include "kernels/base/text.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <sstream>

namespace quench::formula {
namespace {

// The fewest insertions, deletions, replacements and swaps of neighbours that make `a` into `b`.
std::size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above = row;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    const std::vector<std::size_t> two_above = above;
    above = row;
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, replaced});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text + separator);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

std::string did_you_mean(std::string_view typed, std::span<const std::string> known) {
  constexpr std::size_t kLongestCompared = 64;
  const std::string lower = lower_case(typed.substr(0, kLongestCompared));
  std::string advice;
  const std::size_t letters = lower.size() - std::ranges::count(lower, '-');
  std::size_t nearest = letters / 3 + (letters > 1 ? 2 : 1);
  for (const std::string& name : known) {
    const std::size_t distance = edit_distance(lower, lower_case(name.substr(0, kLongestCompared)));
    if (distance < nearest) {
      nearest = distance;
      advice = "; did you mean '" + name + "'?";
    }
  }
  return advice;
}

}  // namespace quench::formula

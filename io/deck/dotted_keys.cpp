#include "io/deck/dotted_keys.hpp"

#include <algorithm>
#include <cctype>
#include <string>

namespace quench::io {
namespace {

// The last byte of the string that opens at `start`. An unclosed string is left for the parser to
// report.
std::size_t end_of_string(std::string_view text, std::size_t start) {
  const char quote = text[start];
  const std::string triple(3, quote);
  const std::string_view closing =
      std::string_view(triple).substr(0, text.substr(start).starts_with(triple) ? 3 : 1);
  std::size_t i = start + closing.size();
  while (i < text.size() && !text.substr(i).starts_with(closing))
    i += quote == '"' && text[i] == '\\' ? 2 : 1;
  return std::min(text.find_first_not_of(quote, i), text.size()) - 1;
}

bool may_stand_in_key(unsigned char c) {
  return std::isalnum(c) != 0 ||
         std::string_view("_- \t").find(static_cast<char>(c)) != std::string_view::npos;
}

}  // namespace

std::optional<std::size_t> find_deep_key(std::string_view text) {
  int parts = 1;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"' || text[i] == '\'') {
      i = end_of_string(text, i);
    } else if (text[i] == '#') {
      i = std::min(text.find('\n', i), text.size()) - 1;
    } else if (text[i] == '.') {
      if (++parts > kMaxKeyParts) return i;
    } else if (!may_stand_in_key(text[i])) {
      parts = 1;
    }
  }
  return std::nullopt;
}

}  // namespace quench::io

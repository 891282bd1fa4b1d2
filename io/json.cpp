#include "io/json.hpp"

#include <sstream>

namespace quench::io {

std::string print_json(const JsonObject& object) {
  std::ostringstream text;
  text << toml::json_formatter(object, toml::format_flags::allow_unicode_strings) << '\n';
  return text.str();
}

JsonObject parse_json(std::string text) {
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\') {
      ++i;
    } else if (text[i] == '"') {
      in_string = !in_string;
    } else if (!in_string && text[i] == ':') {
      text[i] = '=';
    } else if (text[i] == '\n' || text[i] == '\r') {
      text[i] = ' ';
    }
  }
  toml::table holder;
  try {
    holder = toml::parse("object = " + text);
  } catch (const toml::parse_error&) {
    throw std::runtime_error("it is not valid JSON");
  }
  if (!holder["object"].is_table()) throw std::runtime_error("it is not a JSON object");
  return std::move(*holder["object"].as_table());
}

}  // namespace quench::io

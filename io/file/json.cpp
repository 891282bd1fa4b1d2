#include "io/file/json.hpp"

#include <sstream>

namespace quench::io {

std::string print_json(const JsonObject& object) {
  std::ostringstream text;
  text << toml::json_formatter(object, toml::format_flags::allow_unicode_strings) << '\n';
  return text.str();
}

void add_texts(JsonObject& object, const char* key,
               const std::map<std::string, std::string>& texts) {
  JsonObject member;
  for (const auto& [name, text] : texts) member.insert(name, text);
  if (!member.empty()) object.insert(key, std::move(member));
}

std::map<std::string, std::string> texts_in(const JsonObject& object, const char* key) {
  std::map<std::string, std::string> texts;
  if (const JsonObject* member = object[key].as_table()) {
    for (const auto& [name, text] : *member) texts.emplace(name.str(), text.value_or(""));
  }
  return texts;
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

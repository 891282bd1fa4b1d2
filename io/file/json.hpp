// JSON without null is a TOML inline table but for its punctuation, so toml++ serves for both and
// spares clusters a second library.
#pragma once

#include <toml++/toml.h>

#include <map>
#include <string>

namespace quench::io {

using JsonObject = toml::table;
using JsonList = toml::array;

std::string print_json(const JsonObject& object);
// A member that is an object of texts. An empty one is left out.
void add_texts(JsonObject& object, const char* key,
               const std::map<std::string, std::string>& texts);
std::map<std::string, std::string> texts_in(const JsonObject& object, const char* key);
// Throws a runtime_error.
JsonObject parse_json(std::string text);

}  // namespace quench::io

// JSON without null is a TOML inline table but for its punctuation, so toml++ serves for both and
// spares clusters a second library.
#pragma once

#include <toml++/toml.h>

#include <string>

namespace quench::io {

using JsonObject = toml::table;
using JsonList = toml::array;

std::string print_json(const JsonObject& object);
// Throws a runtime_error.
JsonObject parse_json(std::string text);

}  // namespace quench::io

// toml++ also prints its tables as JSON, which spares a second library.
#pragma once

#include <toml++/toml.h>

#include <sstream>

#include "io/files.hpp"

namespace quench::io {

using JsonObject = toml::table;
using JsonList = toml::array;

inline void write_json(const std::filesystem::path& path, const JsonObject& object) {
  std::ostringstream text;
  text << toml::json_formatter(object, toml::format_flags::allow_unicode_strings) << '\n';
  write_whole(path, text.str());
}

}  // namespace quench::io

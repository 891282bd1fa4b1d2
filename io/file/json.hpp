// Reads and writes JSON, through the nlohmann-json library. This header only declares the library's
// type, because the definition is slow to compile. A source file that builds or inspects a value
// also includes <nlohmann/json.hpp>.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <map>
#include <string>
#include <string_view>

namespace quench::io {

using Json = nlohmann::json;

// Indented text with sorted keys, from which parse_json recovers every finite double bit for bit.
// JSON cannot hold NaN or infinity, which become null, nor invalid UTF-8, which becomes U+FFFD.
std::string print_json(const Json& value);

// Throws a runtime_error that gives the reason, unless the text is a JSON object.
Json parse_json(const std::string& text);

// The member of that name, or null if there is none or `object` is not an object.
const Json& member_of(const Json& object, std::string_view key);

// The members of an object that are strings.
std::map<std::string, std::string> strings_in(const Json& object);

}  // namespace quench::io

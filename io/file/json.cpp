#include "io/file/json.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <stdexcept>

namespace quench::io {
namespace {

bool is_deeper_than(const Json& value, int levels) {
  const auto is_too_deep = [&](const Json& item) { return is_deeper_than(item, levels - 1); };
  return value.is_structured() && (levels == 0 || std::ranges::any_of(value, is_too_deep));
}

}  // namespace

std::string print_json(const Json& value) {
  return value.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + '\n';
}

Json parse_json(const std::string& text) {
  // The library parses without recursion, but would overflow the stack in a copy or a print.
  constexpr int kMaxDepth = 64;
  Json value = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (value.is_discarded()) throw std::runtime_error("it is not valid JSON");
  if (!value.is_object()) throw std::runtime_error("it is not a JSON object");
  if (is_deeper_than(value, kMaxDepth)) throw std::runtime_error("it is nested too deeply");
  return value;
}

const Json& member_of(const Json& object, std::string_view key) {
  static const Json null;
  return object.contains(key) ? object[key] : null;
}

std::map<std::string, std::string> strings_in(const Json& object) {
  std::map<std::string, std::string> strings;
  for (const auto& [key, value] : object.items()) {
    if (object.is_object() && value.is_string()) strings.emplace(key, value.get<std::string>());
  }
  return strings;
}

}  // namespace quench::io

// Parses a deck's TOML, applies the overrides of --set, and prints the result.
#pragma once

#include <toml++/toml.h>

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace quench::io {

// A value from an override has no source path, which is how messages tell it from the deck's own.
toml::table parse_document(const std::string& text, const std::filesystem::path& path,
                           std::span<const std::string> overrides);

// A table's keys in the deck's order, where toml++ sorts them by name. A key that --set has added
// comes last.
std::vector<const toml::key*> keys_as_written(const toml::table& table);

std::string print_document(const toml::table& document);

// The line of `text` that holds byte `position`, with a caret under that byte.
std::string point_at(std::string_view text, std::size_t position);

}  // namespace quench::io

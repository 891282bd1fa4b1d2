// A deck's TOML, with the command line's overrides applied.
#pragma once

#include <toml++/toml.h>

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace quench::io {

// Values from overrides, unlike those from the deck, have no source path.
toml::table parse_document(const std::string& text, const std::filesystem::path& path,
                           std::span<const std::string> overrides);

// Not by name, as toml++ has them. A key that --set has added comes last.
std::vector<const toml::key*> keys_as_written(const toml::table& table);

std::string print_document(const toml::table& document);

// The line of `text` that holds byte `position`, with a caret under that byte.
std::string point_at(std::string_view text, std::size_t position);

}  // namespace quench::io

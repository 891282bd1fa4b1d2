// What the parameters that come from files have in common: how to tell their kind, and how their
// faults are reported.
#pragma once

#include <filesystem>
#include <stdexcept>

#include "io/deck/entry.hpp"

namespace quench::io {

enum class ParameterSource : std::uint8_t { kInlineTable, kCsv, kStl, kTiff, kHdf5 };

// The source of a parameter that is written as { ... }. Fails on a key that the source cannot use.
ParameterSource source_of(const Entry& parameter);

[[noreturn]] void fail_in_file(const Entry& parameter, const std::filesystem::path& path,
                               const std::string& cause);

// Calls `read` on the parameter's file, and turns its failure into an InputError that names both.
template <class Read>
auto from_file(const Entry& parameter, const std::filesystem::path& folder, const Read& read) {
  const std::filesystem::path path = folder / parameter.require("file").text();
  try {
    if (!is_regular_file(path)) throw std::runtime_error("there is no such file");
    return read(path);
  } catch (const std::runtime_error& error) {
    fail_in_file(parameter, path, error.what());
  }
}

}  // namespace quench::io

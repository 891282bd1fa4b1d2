#pragma once

#include <filesystem>
#include <string>

#include "solvers/description.hpp"

namespace quench::io {

// Checks now that the dataset holds numbers on `grid`; its values are read later, block by block.
// Faults are InputErrors that begin with `origin`.
ArrayFile open_array_file(const std::filesystem::path& path, const std::string& dataset,
                          const Grid& grid, const std::string& origin);

}  // namespace quench::io

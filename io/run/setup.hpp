// setup.json: what the deck's formulas came to, for programs that cannot evaluate them.
#pragma once

#include <filesystem>
#include <string>

#include "io/file/summary.hpp"
#include "solvers/problem/problem.hpp"

namespace quench::io {

std::string print_setup(const Problem& problem, const InputChecksums& inputs);
// None if the file is not a setup, or of format 1.
InputChecksums inputs_in_setup(const std::filesystem::path& path);
// Whether there is such a file, and Quench wrote it.
bool is_setup(const std::filesystem::path& path);

}  // namespace quench::io

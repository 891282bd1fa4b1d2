// setup.json: each stage's times, grid and constants, for programs that cannot evaluate the deck's
// formulas.
#pragma once

#include <filesystem>
#include <string>

#include "io/file/ensemble.hpp"
#include "io/file/summary.hpp"
#include "solvers/problem/problem.hpp"

namespace quench::io {

// An ensemble comes with each combination's constants, stage by stage.
std::string print_setup(const Problem& problem, const InputChecksums& inputs,
                        const std::optional<Ensemble>& ensemble,
                        std::span<const std::vector<Constants>> constants);
// The checksums in a setup.json. There are none if the file is missing, foreign, or of format 1.
InputChecksums inputs_in_setup(const std::filesystem::path& path);
// Whether the file exists and is a setup.json that Quench wrote.
bool is_setup(const std::filesystem::path& path);

}  // namespace quench::io

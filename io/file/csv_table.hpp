// Reads two columns of numbers from a CSV file as people save one: with any common separator and
// decimal mark, and with titles, a header and units above the numbers.
#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <vector>

namespace quench::io {

// The rows (x, y), of which there is at least one, with x rising. `names` has the names of the two
// columns, or is empty for the first two. A fault throws a runtime_error that names its line.
std::vector<std::array<double, 2>> read_csv_table(const std::filesystem::path& path,
                                                  const std::vector<std::string>& names);

}  // namespace quench::io

// The tables that a deck's formulas call. One from a file is read and built only once, however
// often the parameters are bound.
#pragma once

#include <filesystem>
#include <map>

#include "io/deck/entry.hpp"
#include "io/file/checksum.hpp"
#include "kernels/formula/piecewise_linear.hpp"

namespace quench::io {

// The table of these rows. Fails on the parameter's `repeat` if they do not fit into the period.
formula::Table make_table(const Entry& parameter, std::span<const std::array<double, 2>> rows,
                          formula::TableStyle style);

class TableFiles {
 public:
  explicit TableFiles(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // Reads the parameter whose entry is { file = ..., columns = ... }.
  formula::Table read(const Entry& parameter, formula::TableStyle style);

  // The memory that the tables read so far take on every rank.
  [[nodiscard]] Index bytes() const { return bytes_; }
  // The checksums of their rows, by their entries' keys.
  [[nodiscard]] const std::map<std::string, Checksum>& checksums() const { return checksums_; }

 private:
  struct Columns {
    std::vector<std::array<double, 2>> rows;
    Checksum checksum = 0;
    std::map<formula::TableStyle, formula::Table> tables;
  };

  std::filesystem::path folder_;
  // By the file and the columns' names.
  std::map<std::pair<std::string, std::vector<std::string>>, Columns> known_;
  std::map<std::string, Checksum> checksums_;
  Index bytes_ = 0;
};

}  // namespace quench::io

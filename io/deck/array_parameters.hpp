// Parameters that are arrays in files. Each becomes a formula of position that looks up its cell.
#pragma once

#include <filesystem>

#include "io/deck/entry.hpp"
#include "solvers/description.hpp"

namespace quench::io {

class ArrayParameters {
 public:
  ArrayParameters(std::filesystem::path folder, const Grid& grid)
      : folder_(std::move(folder)), grid_(grid) {}

  // `entry` is { file = ..., dataset = ... }.
  formula::Value read(const Entry& entry);

  // What every rank holds of those read so far.
  [[nodiscard]] Index bytes() const { return bytes_; }

 private:
  std::filesystem::path folder_;
  Grid grid_;
  Index bytes_ = 0;
};

}  // namespace quench::io

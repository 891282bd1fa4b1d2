// Decodes a dataset's elements into numbers, by its type and by the attributes in which netCDF's
// conventions give the packing and the missing values.
#pragma once

#include <complex>
#include <limits>
#include <string>
#include <vector>

#include "io/hdf5/handle.hpp"

namespace quench::io::hdf5 {

class Encoding {
 public:
  // Throws a runtime_error that names the dataset, unless it holds numbers that can be read.
  Encoding(hid_t dataset, const std::string& name);

  [[nodiscard]] bool is_complex() const { return is_complex_; }
  // Whether the values are whole numbers or booleans, and not packed.
  [[nodiscard]] bool has_labels() const { return is_whole_ && !is_packed_; }

  // Reads a box of the dataset, whose corner and shape are in the file's order. Missing values
  // become NaN.
  [[nodiscard]] std::vector<std::complex<double>> read(hid_t dataset,
                                                       const std::vector<hsize_t>& first,
                                                       const std::vector<hsize_t>& shape) const;

 private:
  void read_conventions(hid_t dataset, hid_t type);
  void read_valid_range(hid_t dataset, hid_t type);
  [[nodiscard]] std::vector<double> as_stored(hid_t dataset, hid_t type,
                                              const std::string& attribute) const;
  [[nodiscard]] double as_unsigned(double stored) const {
    return stored < 0 ? stored + unsigned_range_ : stored;
  }
  [[nodiscard]] double decoded(double stored) const;

  Handle in_memory_;  // the type in memory: a double, or a pair of doubles
  bool is_complex_;
  bool is_whole_ = false;
  bool is_packed_ = false;
  double scale_ = 1;
  double offset_ = 0;
  double unsigned_range_ = 0;  // 2^bits, if a signed type stands for an unsigned one
  std::vector<double> missing_;
  double min_valid_ = -std::numeric_limits<double>::infinity();
  double max_valid_ = std::numeric_limits<double>::infinity();
};

}  // namespace quench::io::hdf5

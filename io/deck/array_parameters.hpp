// The arrays that a deck's formulas use: parameters from files, and smoothed noise. Each becomes a
// formula of position, which for all but an STL part looks up the value of the nearest cell.
#pragma once

#include <filesystem>
#include <limits>

#include "io/deck/entry.hpp"
#include "io/hdf5/array_file.hpp"
#include "kernels/formula/functions.hpp"

namespace quench::io {

class ArrayParameters {
 public:
  // For `most_noise_points`, see ReadOptions.
  ArrayParameters(std::filesystem::path folder, Grid grid, AxisSet periodic, Extension extension,
                  Index most_noise_points = std::numeric_limits<Index>::max())
      : folder_(std::move(folder)),
        grid_(std::move(grid)),
        periodic_(periodic),
        extension_(extension),
        most_noise_points_(most_noise_points) {}

  // Reads the parameter whose entry is { file = ... }. `scale` multiplies an STL file's lengths.
  Value read(const Entry& entry, double scale);

  // The formula with each real array that is finer than the grid read at its own resolution, in
  // place of the means over the cells.
  Expr at_own_resolution(const Expr& formula);

  // The formula for noise(k_max): standard normal draws, low-pass filtered at k_max.
  Expr smooth_noise(const formula::Call& call);

  // The memory that the arrays read so far take on every rank.
  [[nodiscard]] Index bytes() const { return bytes_; }
  // Whether a noise on fewer points stands in for one of the deck's.
  [[nodiscard]] bool has_coarser_noise() const {
    return !noises_.empty() && grid_.whole().points() > most_noise_points_;
  }
  // The HDF5 arrays read so far, and the checksums of the other files, by their entries' keys.
  [[nodiscard]] const std::map<std::string, StoredArray>& stored() const { return stored_; }
  [[nodiscard]] const std::map<std::string, Checksum>& checksums() const { return checksums_; }

 private:
  // A real array that is finer than the grid.
  struct FinerArray {
    Entry entry;
    Grid grid;  // that resolves it
    std::function<ArrayFile::Reader()> open;
  };

  void note_if_finer(const Value& means, const Grid& spanned, FinerArray array);
  Expr between_own_faces(const Expr& lookup);
  Value read_hdf5(const Entry& entry);
  Value read_images(const Entry& entry);
  Value read_part(const Entry& entry, double scale);
  Value tabulate(const ArrayFile::Reader& reader, const ArrayForm& form, const Grid& spanned);

  std::filesystem::path folder_;
  Grid grid_;
  AxisSet periodic_;
  Extension extension_;
  Index most_noise_points_;
  std::map<std::string, StoredArray> stored_;
  std::map<std::string, Checksum> checksums_;
  std::map<std::pair<std::string, double>, Value> files_;   // by the entry's key and the scale
  std::map<std::pair<formula::Key, double>, Expr> noises_;  // by key and k_max
  // The finer arrays, and the formulas that read them, by the table of the cells' values.
  std::map<const formula::LookupTable*, FinerArray> finer_;
  std::map<const formula::LookupTable*, Expr> between_own_faces_;
  Index bytes_ = 0;
};

}  // namespace quench::io

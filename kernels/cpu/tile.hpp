// The storage of a CPU sweep: a few neighbouring lines, in double, small enough to stay in cache.
#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <memory>
#include <type_traits>

#include "kernels/cpu/rows.hpp"

namespace quench::cpu {

// Converts between a tile's values and an array's elements. A real element keeps the real part.
template <class To, class From>
void assign(To& to, const From& from) {
  if constexpr (std::is_same_v<To, From>) {
    std::memcpy(&to, &from, sizeof to);  // the compiler would copy a std::complex in two halves
  } else if constexpr (std::is_floating_point_v<To>) {
    to = static_cast<To>(from.real());
  } else {
    to = from;
  }
}

// Where a tile's lines lie in an array. One of the two strides is 1.
struct ArrayLines {
  std::byte* first;
  ArrayType type;
  Index count;
  Index length;  // of the part of each line that the array holds
  Index along;
  Index across;

  // Calls work() with `first` cast to the type of the array's elements.
  template <class Work>
  void with_elements(const Work& work) const {
    if (type.precision == Precision::kDouble) {
      type.complex ? work(reinterpret_cast<std::complex<double>*>(first))
                   : work(reinterpret_cast<double*>(first));
    } else {
      type.complex ? work(reinterpret_cast<std::complex<float>*>(first))
                   : work(reinterpret_cast<float*>(first));
    }
  }

  // Prefetches a later row of lines that are neighbours in memory. The hardware prefetcher does not
  // follow strides that cross pages.
  template <class Element>
  void prefetch_beyond(const Element* row, Index rows_left) const {
    constexpr Index kCacheLinesAhead = 48;
    const Index rows =
        ceil_div(kCacheLinesAhead * kElementsPerCacheLine, std::max(count, Index{16}));
    for (Index i = 0; i < count && rows < rows_left; i += kElementsPerCacheLine)
      __builtin_prefetch(row + rows * along + i);
  }
};

// A row of real parts and a row of imaginary parts for each active line.
struct PartRows {
  double* values;
  Index length;

  [[nodiscard]] double* row(Index line, int part) const {
    return values + (2 * line + part) * pitch_for<double>(length);
  }
};

class Tile {
 public:
  virtual ~Tile() = default;

  virtual void load(const ArrayLines& lines, Space space) = 0;
  virtual void store(const ArrayLines& lines, Space space) = 0;

  // Picks the lines on which the methods below work until deactivate().
  // They are few enough to stay in the first-level cache.
  virtual void activate(Index first, Index count) = 0;
  virtual void deactivate() = 0;

  virtual void transform(Direction direction) = 0;
  // Sets the modes from `first` on to 0.
  virtual void clear_modes(Index first) = 0;
  // Multiplies `n` values from `position` on, by the same factors in every line.
  virtual void multiply(Space space, Index position, const double* re, const double* im,
                        Index n) = 0;
  // unpack() copies the same interval of each line to the rows that formulas work on, and pack()
  // copies it back.
  virtual void unpack(Space space, Index position, const PartRows& rows) = 0;
  virtual void pack(Space space, Index position, const PartRows& rows) = 0;
};

// Makes the tiles of one sweep, which all share the plan of its transform.
struct Tiling {
  Index active_lines;
  std::function<std::unique_ptr<Tile>(Index most_lines)> make_tile;
};

// Tiles of contiguous lines for FFTW, of any length.
Tiling fftw_tiling(Index length, Basis basis, Index active_lines);
// Tiles with their lines in SIMD lanes, of a length that SimdFft takes.
Tiling simd_tiling(Index length, Basis basis, int lanes);

}  // namespace quench::cpu

// The transform of a batch of lines, one in each lane of a vector. No lane meets another, so no
// vector is ever shuffled. Forward decimates in frequency and inverse in time, both in place, so
// nothing is reordered either: points and modes each have their own slots in the batch.
#pragma once

#include <vector>

#include "kernels/cpu/rows.hpp"

namespace quench::cpu {

class SimdFft {
 public:
  // Those with no prime factor above 7.
  static bool takes(Index length);

  SimdFft(Index length, Basis basis, int lanes);

  [[nodiscard]] Index length() const { return std::ssize(point_slots_); }
  [[nodiscard]] int lanes() const { return lanes_; }
  [[nodiscard]] const int* slots(Space space) const {
    return (space == Space::kModes ? mode_slots_ : point_slots_).data();
  }

  // `batch` has a Lanes for each slot. Safe from several threads at once.
  void run(Direction direction, std::byte* batch) const;

 private:
  struct Stage {
    int radix;
    Index span;                     // between the inputs of a butterfly
    std::vector<Complex> roots;     // exp(-2 pi i k / radix)
    std::vector<Complex> twiddles;  // [butterfly][input but the first]
  };

  void transform(int sign, std::byte* values, std::size_t stage) const;
  void run_stage(int sign, std::byte* values, Index count, const Stage& stage) const;
  void negate_odd_points(std::byte* batch) const;
  void mix_opposite_modes(Direction direction, std::byte* batch) const;

  int lanes_;
  std::vector<Stage> stages_;
  std::vector<int> point_slots_;
  std::vector<int> mode_slots_;
  std::vector<Complex> sine_mixing_;  // empty for the Fourier basis
};

}  // namespace quench::cpu

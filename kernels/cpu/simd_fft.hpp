// The FFT of a batch of lines, one in each lane of a SIMD vector. Lanes never mix, so no vector is
// shuffled. The forward transform decimates in frequency and the inverse in time, both in place, so
// nothing is reordered either: slots() tells where each point and each mode lies in the batch.
#pragma once

#include <vector>

#include "kernels/cpu/rows.hpp"

namespace quench::cpu {

class SimdFft {
 public:
  // Whether the length has no prime factor above 7.
  static bool takes(Index length);

  SimdFft(Index length, Basis basis, int lanes);

  [[nodiscard]] Index length() const { return std::ssize(point_slots_); }
  [[nodiscard]] int lanes() const { return lanes_; }
  [[nodiscard]] const int* slots(Space space) const {
    return (space == Space::kModes ? mode_slots_ : point_slots_).data();
  }

  // Transforms `batch`, which has one Lanes for each slot. The call is thread-safe.
  void run(Direction direction, std::byte* batch) const;

 private:
  struct Stage {
    int radix;
    Index span;                     // the distance between a butterfly's inputs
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

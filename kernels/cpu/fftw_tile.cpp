// A Tile whose lines are contiguous and are transformed by FFTW, so that it takes any length.
#include <algorithm>

#include "kernels/cpu/aligned.hpp"
#include "kernels/cpu/fftw_plan.hpp"
#include "kernels/cpu/tile.hpp"
#include "kernels/twiddles.hpp"

namespace quench::cpu {
namespace {

// The group of lines that FFTW transforms in one call. A group is always transformed whole, so a
// line's bits do not depend on how many neighbours it has.
LineLayout group_layout(Index length, Basis basis) {
  constexpr Index kLongestGrouped = 128;  // up to this length, FFTW gains by vectors across lines
  return {.length = length,
          .lines = basis == Basis::kFourier && length <= kLongestGrouped ? 4 : 1,
          .distance = pitch_for<Complex>(length)};
}

// The transform of a group of contiguous lines, in either Basis. kernels/twiddles.hpp explains the
// sine transform.
class LineTransform {
 public:
  LineTransform(Index n, Basis basis)
      : layout_(group_layout(n, basis)),
        forward_(layout_, Direction::kForward, false),
        inverse_(layout_, Direction::kInverse, false) {
    if (basis == Basis::kSine) sine_mixing_ = sine_mixing_factors(n);
  }

  [[nodiscard]] Index length() const { return layout_.length; }
  [[nodiscard]] Index pitch() const { return layout_.distance; }  // elements from line to line
  [[nodiscard]] Index group() const { return layout_.lines; }

  // Overwrites `from` as well as `to`. The call is thread-safe.
  void run(Direction direction, Complex* from, Complex* to) const {
    const bool forward = direction == Direction::kForward;
    if (sine_mixing_.empty()) {
      (forward ? forward_ : inverse_).run(from, to);
    } else if (forward) {
      sine_forward(from, to);
    } else {
      sine_inverse(from, to);
    }
  }

 private:
  void sine_forward(Complex* from, Complex* to) const {
    for (Index p = 0; p < length(); p += 2) to[p / 2] = from[p];
    for (Index p = 1; p < length(); p += 2) to[length() - 1 - p / 2] = -from[p];
    forward_.run(to, from);
    to[length() - 1] = from[0];
    for (Index k = 1; k < length(); ++k) {
      to[length() - 1 - k] = sine_mixing_[k] * from[k] + conj(sine_mixing_[k]) * from[length() - k];
    }
  }

  void sine_inverse(Complex* from, Complex* to) const {
    to[0] = from[length() - 1];
    for (Index k = 1; k < length(); ++k) {
      const Complex partner_over_i{from[k - 1].imag(), -from[k - 1].real()};
      to[k] = conj(sine_mixing_[k]) * (from[length() - 1 - k] + partner_over_i);
    }
    inverse_.run(to, from);
    for (Index p = 0; p < length(); p += 2) to[p] = from[p / 2];
    for (Index p = 1; p < length(); p += 2) to[p] = -from[length() - 1 - p / 2];
  }

  LineLayout layout_;
  FftwPlan<double> forward_;
  FftwPlan<double> inverse_;
  std::vector<Complex> sine_mixing_;  // empty for the Fourier basis
};

class FftwTile final : public Tile {
 public:
  FftwTile(const LineTransform& transform, Index most_lines, Index most_active)
      : transform_(transform),
        pitch_(transform.pitch()),
        values_(room_for(most_lines)),
        spare_(room_for(std::min(most_active, most_lines))) {}

  void load(const ArrayLines& lines, Space /*space*/) override {
    for_each_element(lines, [](Complex& value, const auto& element) { assign(value, element); });
  }

  void store(const ArrayLines& lines, Space /*space*/) override {
    for_each_element(lines, [](const Complex& value, auto& element) { assign(element, value); });
  }

  void activate(Index first, Index count) override {
    active_ = storage_ = values_.get() + first * pitch_;
    active_lines_ = count;
  }

  void deactivate() override {
    if (active_ != storage_) std::copy_n(active_, active_lines_ * pitch_, storage_);
  }

  void transform(Direction direction) override {
    Complex* const other = active_ == storage_ ? spare_.get() : storage_;
    for (Index i = 0; i < active_lines_; i += transform_.group())
      transform_.run(direction, active_ + i * pitch_, other + i * pitch_);
    active_ = other;
  }

  void clear_modes(Index first) override {
    for (Index i = 0; i < active_lines_; ++i)
      std::fill_n(active_ + i * pitch_ + first, transform_.length() - first, 0);
  }

  void multiply(Space /*space*/, Index position, const double* re, const double* im,
                Index n) override {
    for (Index i = 0; i < active_lines_; ++i)
      multiply_row(active_ + i * pitch_ + position, re, im, n);
  }

  void unpack(Space /*space*/, Index position, const PartRows& rows) override {
    for (Index i = 0; i < active_lines_; ++i) {
      for (const int part : {0, 1})
        load_row(rows.row(i, part), row_at(i, position), part, rows.length);
    }
  }

  void pack(Space /*space*/, Index position, const PartRows& rows) override {
    for (Index i = 0; i < active_lines_; ++i)
      store_row(row_at(i, position), rows.row(i, 0), rows.row(i, 1), rows.length);
  }

 private:
  [[nodiscard]] ArrayRow row_at(Index line, Index position) const {
    return {reinterpret_cast<std::byte*>(active_ + line * pitch_ + position), 1, {}};
  }

  // Memory for whole groups of lines. The lines that only fill the last group are zero.
  [[nodiscard]] AlignedArray<Complex> room_for(Index lines) const {
    const Index size = pitch_ * ceil_div(lines, transform_.group()) * transform_.group();
    AlignedArray<Complex> array = make_aligned<Complex>(size);
    std::fill(array.get() + pitch_ * lines, array.get() + size, 0);
    return array;
  }

  // Calls move(tile element, array element), walking the array in the order of its memory.
  template <class Move>
  void for_each_element(ArrayLines lines, Move move) {
    const Index length = lines.length;
    const Index pitch = pitch_;
    Complex* const values = values_.get();
    lines.with_elements([&](auto* array) {
      for (Index i = 0; i < lines.count && lines.along == 1; ++i) {
        for (Index p = 0; p < length; ++p) move(values[i * pitch + p], array[i * lines.across + p]);
      }
      for (Index p = 0; p < length && lines.along != 1; ++p) {
        auto* const row = array + p * lines.along;
        lines.prefetch_beyond(row, length - p);
        for (Index i = 0; i < lines.count; ++i) move(values[i * pitch + p], row[i]);
      }
    });
  }

  const LineTransform& transform_;
  Index pitch_;
  AlignedArray<Complex> values_;
  AlignedArray<Complex> spare_;
  Complex* storage_ = nullptr;  // where the active lines belong in values_
  Complex* active_ = nullptr;   // where they are now: storage_ or spare_
  Index active_lines_ = 0;
};

}  // namespace

Tiling fftw_tiling(Index length, Basis basis, Index active_lines) {
  return {active_lines, [=, transform = LineTransform(length, basis)](Index most_lines) {
            return std::make_unique<FftwTile>(transform, most_lines, active_lines);
          }};
}

}  // namespace quench::cpu

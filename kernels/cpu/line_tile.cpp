#include <algorithm>

#include "kernels/cpu/aligned.hpp"
#include "kernels/cpu/line_transform.hpp"
#include "kernels/cpu/tile.hpp"

namespace quench::cpu {
namespace {

class LineTile final : public Tile {
 public:
  LineTile(const LineTransform& transform, Index most_lines, Index most_focused)
      : transform_(transform),
        pitch_(transform.pitch()),
        values_(room_for(most_lines)),
        spare_(room_for(std::min(most_focused, most_lines))) {}

  void load(const ArrayLines& lines, Space /*space*/) override {
    for_each_element(lines, [](Complex& value, const auto& element) { assign(value, element); });
  }

  void store(const ArrayLines& lines, Space /*space*/) override {
    for_each_element(lines, [](const Complex& value, auto& element) { assign(element, value); });
  }

  void focus(Index first, Index count) override {
    focused_ = home_ = values_.get() + first * pitch_;
    focused_lines_ = count;
  }

  void release() override {
    if (focused_ != home_) std::copy_n(focused_, focused_lines_ * pitch_, home_);
  }

  void transform(Direction direction) override {
    Complex* const other = focused_ == home_ ? spare_.get() : home_;
    for (Index i = 0; i < focused_lines_; i += transform_.group())
      transform_.run(direction, focused_ + i * pitch_, other + i * pitch_);
    focused_ = other;
  }

  void multiply(Space /*space*/, Index position, const double* re, const double* im,
                Index n) override {
    for (Index i = 0; i < focused_lines_; ++i)
      multiply_row(focused_ + i * pitch_ + position, re, im, n);
  }

  void unpack(Space /*space*/, Index position, const PartRows& rows) override {
    for (Index i = 0; i < focused_lines_; ++i) {
      for (const int part : {0, 1})
        load_part(rows.row(i, part), focused_ + i * pitch_ + position, part, rows.length);
    }
  }

  void pack(Space /*space*/, Index position, const PartRows& rows) override {
    for (Index i = 0; i < focused_lines_; ++i) {
      store_row({reinterpret_cast<std::byte*>(focused_ + i * pitch_ + position), 1, {}},
                rows.row(i, 0), rows.row(i, 1), rows.length);
    }
  }

 private:
  // The last group may reach past the lines in use.
  [[nodiscard]] AlignedArray<Complex> room_for(Index lines) const {
    const Index size = pitch_ * ceil_div(lines, transform_.group()) * transform_.group();
    AlignedArray<Complex> array = make_aligned<Complex>(size);
    std::fill(array.get() + pitch_ * lines, array.get() + size, 0);
    return array;
  }

  // Calls move(tile element, array element), walking the array in the order of its memory.
  template <class Move>
  void for_each_element(ArrayLines lines, Move move) {
    const Index length = transform_.length();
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
  Complex* home_ = nullptr;     // of the focused lines
  Complex* focused_ = nullptr;  // that, or the spare
  Index focused_lines_ = 0;
};

}  // namespace

Tiling line_tiling(Index length, Basis basis, Index lines_in_focus) {
  return {lines_in_focus, [=, transform = LineTransform(length, basis)](Index most_lines) {
            return std::make_unique<LineTile>(transform, most_lines, lines_in_focus);
          }};
}

}  // namespace quench::cpu

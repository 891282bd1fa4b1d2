// A few neighbouring lines of a sweep, contiguous and in double, small enough to stay in cache.
#pragma once

#include "kernels/cpu/aligned.hpp"
#include "kernels/cpu/line_transform.hpp"

namespace quench::cpu {

class Tile {
 public:
  Tile(int axis, const LineTransform& transform, Index most_lines, Index most_focused);

  // The tile now stands for `lines` lines, the first of which begins at the local point `start`.
  void move_to(const Index3& start, Index lines);

  // Between focus() and release(), work goes on in these lines alone, which stay in the first
  // cache.
  void focus(Index first, Index count);
  [[nodiscard]] Complex* focused_line(Index i) const { return focused_ + i * transform_.pitch(); }
  void transform(Direction direction);
  void release();

  // The local point at `position` along line i.
  [[nodiscard]] Index3 point(Index i, Index position) const;

  void load(const View& view, Precision precision);
  void store(const View& view, Precision precision);

 private:
  [[nodiscard]] Complex* line(Index i) const { return values_.get() + i * transform_.pitch(); }
  template <class Real, class Move>
  void for_each_element(const View& view, Move move);

  const LineTransform& transform_;
  int axis_;
  int across_;  // the axis along which the lines are neighbours
  AlignedArray<Complex> values_;
  AlignedArray<Complex> spare_;
  Index3 start_{};
  Index lines_ = 0;
  Complex* home_ = nullptr;     // of the focused lines
  Complex* focused_ = nullptr;  // that, or the spare
  Index focused_lines_ = 0;
};

}  // namespace quench::cpu

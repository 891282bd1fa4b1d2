#include "kernels/cpu/tile.hpp"

#include <algorithm>
#include <cstring>

namespace quench::cpu {
namespace {

// The compiler would copy a std::complex in two halves.
template <class To, class From>
void assign(To& to, const From& from) {
  if constexpr (std::is_same_v<To, From>) {
    std::memcpy(&to, &from, sizeof to);
  } else {
    to = from;
  }
}

}  // namespace

Tile::Tile(int axis, const LineTransform& transform, Index most_lines, Index most_focused)
    : transform_(transform), axis_(axis), across_(other_axes(axis)[0]) {
  // The last group may reach past the lines in use.
  const auto zeros = [&](Index lines) {
    const Index size = transform.pitch() * ceil_div(lines, transform.group()) * transform.group();
    AlignedArray<Complex> array = make_aligned<Complex>(size);
    std::fill(array.get() + transform.pitch() * lines, array.get() + size, 0);
    return array;
  };
  values_ = zeros(most_lines);
  spare_ = zeros(std::min(most_focused, most_lines));
}

void Tile::move_to(const Index3& start, Index lines) {
  start_ = start;
  lines_ = lines;
}

Index3 Tile::point(Index i, Index position) const {
  Index3 p = start_;
  p[across_] += i;
  p[axis_] = position;
  return p;
}

// Calls move(tile element, array element), walking the array in the order of its memory.
template <class Real, class Move>
void Tile::for_each_element(const View& view, Move move) {
  auto* const array = reinterpret_cast<std::complex<Real>*>(view.at(start_));
  const Index length = transform_.length();
  const Index lines = lines_;
  if (axis_ == 0) {
    for (Index i = 0; i < lines; ++i) {
      Complex* const values = line(i);
      std::complex<Real>* const row = array + i * view.stride[across_];
      for (Index p = 0; p < length; ++p) move(values[p], row[p]);
    }
    return;
  }
  // The hardware does not follow strides that cross pages.
  constexpr Index kCacheLinesAhead = 48;
  const Index rows_ahead =
      ceil_div(kCacheLinesAhead * kElementsPerCacheLine, std::max(lines, Index{16}));
  const Index stride = view.stride[axis_];
  const Index pitch = transform_.pitch();
  for (Index p = 0; p < length; ++p) {
    Complex* const column = values_.get() + p;
    std::complex<Real>* const row = array + p * stride;
    if (p + rows_ahead < length) {
      for (Index i = 0; i < lines; i += kElementsPerCacheLine) {
        __builtin_prefetch(row + rows_ahead * stride + i);
      }
    }
    for (Index i = 0; i < lines; ++i) move(column[i * pitch], row[i]);
  }
}

void Tile::load(const View& view, Precision precision) {
  const auto move = [](Complex& value, const auto& element) { assign(value, element); };
  if (precision == Precision::kDouble) {
    for_each_element<double>(view, move);
  } else {
    for_each_element<float>(view, move);
  }
}

void Tile::store(const View& view, Precision precision) {
  const auto move = [](const Complex& value, auto& element) { assign(element, value); };
  if (precision == Precision::kDouble) {
    for_each_element<double>(view, move);
  } else {
    for_each_element<float>(view, move);
  }
}

void Tile::focus(Index first, Index count) {
  focused_ = home_ = line(first);
  focused_lines_ = count;
}

void Tile::transform(Direction direction) {
  Complex* const other = focused_ == home_ ? spare_.get() : home_;
  for (Index i = 0; i < focused_lines_; i += transform_.group())
    transform_.run(direction, focused_line(i), other + i * transform_.pitch());
  focused_ = other;
}

void Tile::release() {
  if (focused_ != home_) std::copy_n(focused_, focused_lines_ * transform_.pitch(), home_);
}

}  // namespace quench::cpu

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

Tile::Tile(int axis, const LineTransform& transform, Index most_lines)
    : transform_(transform), axis_(axis), across_(other_axes(axis)[0]) {
  // The last group may reach past the lines in use.
  const Index pitch = transform.pitch();
  const Index size = pitch * ceil_div(most_lines, transform.group()) * transform.group();
  for (AlignedArray<Complex>* array : {&values_, &spare_}) {
    *array = make_aligned<Complex>(size);
    std::fill(array->get() + pitch * most_lines, array->get() + size, 0);
  }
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
  constexpr Index kRowsAhead = 8;
  const Index stride = view.stride[axis_];
  const Index pitch = transform_.pitch();
  for (Index p = 0; p < length; ++p) {
    Complex* const column = values_.get() + p;
    std::complex<Real>* const row = array + p * stride;
    if (p + kRowsAhead < length) {
      for (Index i = 0; i < lines; i += kElementsPerCacheLine) {
        __builtin_prefetch(row + kRowsAhead * stride + i);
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

void Tile::transform(Direction direction) {
  for (Index i = 0; i < lines_; i += transform_.group()) {
    transform_.run(direction, line(i), spare_.get() + i * transform_.pitch());
  }
  std::swap(values_, spare_);
}

}  // namespace quench::cpu

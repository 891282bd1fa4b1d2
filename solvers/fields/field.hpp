// An array on the grid, which knows its own type, its layout, and the state of its halos.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "kernels/base/buffer.hpp"
#include "solvers/mesh/decomposition.hpp"

namespace quench {

// What a field's halos hold.
struct HaloState {
  Index filled_by = 0;  // the id of the HaloExchange, which stands for its boundary conditions
  int depth = 0;
  AxisSet skipped = 0;  // along these axes the last reader wrapped round by itself
};

class Field {
 public:
  Field() = default;
  // `views` gives the array in each layout.
  Field(Buffer memory, const ArrayType& type, const std::array<View, 2>& views)
      : memory_(std::move(memory)), type_(type), views_(views) {}

  explicit operator bool() const { return memory_ != nullptr; }
  [[nodiscard]] const ArrayType& type() const { return type_; }
  [[nodiscard]] bool is_complex() const { return type_.complex; }
  [[nodiscard]] Layout layout() const { return layout_; }
  [[nodiscard]] std::byte* memory() const { return memory_.get(); }
  [[nodiscard]] const View& view() const { return views_[static_cast<int>(layout_)]; }

  // The view for work that sets the field's values in that layout, which makes its halos stale.
  const View& view_for_writing(Layout layout = Layout::kPrimary) {
    layout_ = layout;
    halos_ = {};
    return view();
  }

  [[nodiscard]] bool has_halos(const HaloState& wanted) const {
    return halos_.filled_by == wanted.filled_by && halos_.depth >= wanted.depth &&
           (halos_.skipped & ~wanted.skipped) == 0;
  }
  void note_halos(const HaloState& state) { halos_ = state; }

 private:
  Buffer memory_;
  ArrayType type_;
  std::array<View, 2> views_;
  Layout layout_ = Layout::kPrimary;
  HaloState halos_;
};

using FieldSet = std::vector<Field*>;

inline FieldSet pointers(std::vector<Field>& fields) {
  FieldSet all;
  all.reserve(fields.size());
  for (Field& field : fields) all.push_back(&field);
  return all;
}

// A number of fields of each type.
struct FieldCount {
  int real = 0;
  int complex = 0;

  static FieldCount of(bool complex, int count = 1) {
    return complex ? FieldCount{0, count} : FieldCount{count, 0};
  }
  friend FieldCount operator+(FieldCount a, FieldCount b) {
    return {a.real + b.real, a.complex + b.complex};
  }
  friend FieldCount operator*(int times, FieldCount a) {
    return {times * a.real, times * a.complex};
  }
  friend FieldCount max(FieldCount a, FieldCount b) {
    return {std::max(a.real, b.real), std::max(a.complex, b.complex)};
  }
  [[nodiscard]] int operator[](bool of_complex) const { return of_complex ? complex : real; }
};

}  // namespace quench

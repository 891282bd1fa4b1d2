// Bounds of formulas over a box, such as a cell or a span of time, by interval arithmetic. They
// overestimate where a leaf occurs more than once, but shrink with the box. So they tell where a
// feature or a switch cannot be, and point values must tell what is there.
#pragma once

#include <functional>
#include <unordered_map>

#include "kernels/formula/interval.hpp"
#include "kernels/formula/tape.hpp"

namespace quench::formula {

// Prepared once, and then evaluated without allocating. Not for several threads at once.
class Bounds {
 public:
  // The range of a leaf that is not a constant. Operators are not asked for: they are unbounded.
  // Nor is the member: the bounds cover all members.
  using Box = std::function<Interval(const Expr& leaf)>;

  explicit Bounds(std::span<const Expr> roots);
  explicit Bounds(const Expr& root) : Bounds({&root, 1}) {}

  // Bounds every root, and returns what is known of the first.
  Enclosure operator()(const Box& box);
  [[nodiscard]] const Enclosure& operator[](std::size_t root) const {
    return enclosures_[tape_.results[root]];
  }

 private:
  [[nodiscard]] Enclosure of_operation(const Tape::Entry& entry);
  [[nodiscard]] Enclosure of_multilinear(const Tape::Entry& entry);
  [[nodiscard]] Enclosure of_entries(const LookupTable& table,
                                     const std::array<Interval, kAxes>& indices);

  Tape tape_;
  std::vector<Enclosure> enclosures_;
  std::unordered_map<const LookupTable*, Enclosure> whole_tables_;  // filled when first needed
};

}  // namespace quench::formula

namespace quench {
using formula::Bounds;
}  // namespace quench

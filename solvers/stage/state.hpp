#pragma once

#include <vector>

#include "solvers/fields/domain.hpp"

namespace quench {

// The fields at one time. Where a stepper holds them in another form, these are copies.
struct State {
  std::vector<Field*> fields;
  std::vector<Field> copies{};
  // For outputs; see solvers/problem/derived_fields.hpp. Looking at them may transpose them, as it
  // may the rest.
  mutable std::vector<Field> derived{};

  // The fields and the derived ones, each in its slot, and null between them.
  [[nodiscard]] std::vector<Field*> in_slots() const;
  // Collective. Brings them all into that layout, and gives a view for every slot of a field.
  [[nodiscard]] std::vector<View> views(Domain& domain, Layout layout) const;
};

}  // namespace quench

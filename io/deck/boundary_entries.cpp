#include "io/deck/boundary_entries.hpp"

#include "io/deck/sections.hpp"

namespace quench::io {

void BoundaryEntries::update(const Entry& table, int dimensions,
                             std::vector<std::string> other_keys) {
  other_keys.insert(other_keys.begin(),
                    {"x", "y", "z", "x_min", "x_max", "y_min", "y_max", "z_min", "z_max"});
  table.allow_only(other_keys);
  for (const bool names_one_end : {false, true}) {
    for (int face = 0; face < std::ssize(faces_); ++face) {
      const std::string end = face % 2 == 0 ? "_min" : "_max";
      const std::optional<Entry> entry =
          table.find(kAxisNames[face / 2] + (names_one_end ? end : ""));
      if (!entry) continue;
      if (face / 2 >= dimensions) refuse_missing_axis(*entry, dimensions);
      faces_[face] = entry;
      last_set_[face / 2] = face;
    }
  }
}

Boundaries BoundaryEntries::kinds(Boundary otherwise,
                                  const std::function<Boundary(const Entry&)>& kind_of) const {
  const auto kind = [&](int face) { return faces_[face] ? kind_of(*faces_[face]) : otherwise; };
  Boundaries boundaries{};
  for (int axis = 0; axis < kAxes; ++axis) {
    boundaries[axis] = kind(2 * axis);
    if (kind(2 * axis + 1) == boundaries[axis]) continue;
    faces_[last_set_[axis]]->fail("one end of an axis cannot be periodic while the other is not");
  }
  return boundaries;
}

}  // namespace quench::io

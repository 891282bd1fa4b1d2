#include "io/deck/boundary_entries.hpp"

#include "io/deck/sections.hpp"
#include "kernels/base/text.hpp"

namespace quench::io {

BoundaryEntries::BoundaryEntries(std::string default_word, KindOf kind_of, bool has_surface)
    : default_word_(std::move(default_word)),
      kind_of_(std::move(kind_of)),
      has_surface_(has_surface) {}

// The default of a key is the word that its faces have so far. That is "" if they differ, or have a
// table of conditions.
void BoundaryEntries::take(const Entry& table, const std::string& key, int first, int last) {
  const auto word_of = [&](int face) {
    return faces_[face] ? formula::lower_case(faces_[face]->node().value_or(std::string()))
                        : default_word_;
  };
  const Entry entry = table.get(key, word_of(first) == word_of(last) ? word_of(first) : "");
  const bool is_given = table.find(key).has_value();
  for (int face = first; face <= last; ++face) {
    if (is_given || !faces_[face]) faces_[face] = entry;
  }
  if (is_given) last_set_[last / 2] = last;
}

Boundaries BoundaryEntries::update(const Entry& table, int dimensions) {
  std::vector<std::string> keys{"x",     "y",     "z",     "x_min", "x_max",
                                "y_min", "y_max", "z_min", "z_max"};
  if (has_surface_) keys.emplace_back("surface");
  table.allow_only(keys);
  if (has_surface_) take(table, "surface", kSurface, kSurface);
  Boundaries boundaries{};
  for (int axis = 0; axis < kAxes; ++axis) {
    const std::string name = kAxisNames[axis];
    for (const std::string& key : {name, name + "_min", name + "_max"}) {
      if (const auto entry = table.find(key); entry && axis >= dimensions)
        refuse_missing_axis(*entry, dimensions);
      take(table, key, 2 * axis + (key.ends_with("_max") ? 1 : 0),
           2 * axis + (key.ends_with("_min") ? 0 : 1));
    }
    boundaries[axis] = kind_of_(of(2 * axis));
    if (kind_of_(of(2 * axis + 1)) == boundaries[axis]) continue;
    of(last_set_[axis]).fail("one end of an axis cannot be periodic while the other is not");
  }
  return boundaries;
}

}  // namespace quench::io

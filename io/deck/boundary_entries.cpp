#include "io/deck/boundary_entries.hpp"

#include <fmt/ranges.h>

#include <set>

#include "io/deck/sections.hpp"
#include "kernels/base/text.hpp"

namespace quench::io {

Boundary BoundaryEntries::kind_of(int face) const {
  const Entry& entry = of(face);
  if (!example_.empty() && entry.node().is_table())
    return has_surface_ && entry.find("periodic") ? Boundary::kPeriodic : Boundary::kWall;
  if (!example_.empty() && !entry.node().is_string()) {
    entry.fail(fmt::format(R"(expected "{}", or a table such as {})", fmt::join(words_, R"(", ")"),
                           example_));
  }
  return words_[entry.choice(words_)] == "periodic" ? Boundary::kPeriodic : Boundary::kWall;
}

// The default of a key is the word that its faces have so far. That is "" if they differ, or have a
// table of conditions.
void BoundaryEntries::take(const Entry& table, const std::string& key, int first, int last) {
  const auto word_of = [&](int face) {
    return faces_[face] ? formula::lower_case(faces_[face]->node().value_or(std::string()))
                        : words_.front();
  };
  const Entry entry = table.get(key, word_of(first) == word_of(last) ? word_of(first) : "");
  const bool is_given = table.find(key).has_value();
  for (int face = first; face <= last; ++face) {
    if (is_given || !faces_[face]) faces_[face] = entry;
  }
  if (!is_given) return;
  last_set_[last / 2] = last;
  unnamed_axes_ &= ~axis_bit(last / 2);
}

void BoundaryEntries::take_surfaces(const Entry& list) {
  constexpr std::size_t kMostSurfaces = 64;
  std::set<std::string> seen;
  for (const Entry& item : list.items()) {
    if (!item.node().is_table())
      item.fail("each surface begins with [[boundary.surfaces]], in double brackets");
    const std::string name = item.require("name").text();
    if (!seen.insert(name).second) item.require("name").fail("another surface has this name");
    const auto known = std::ranges::find(
        surfaces_, name, [](const Entry& other) { return other.require("name").text(); });
    (known == surfaces_.end() ? surfaces_.emplace_back(item) : *known) = item;
    if (surfaces_.size() > kMostSurfaces)
      item.fail(fmt::format("there may be at most {} surfaces", kMostSurfaces));
  }
}

Boundaries BoundaryEntries::update(const Entry& table, int dimensions) {
  std::vector<std::string> keys{"x",     "y",     "z",     "x_min", "x_max",
                                "y_min", "y_max", "z_min", "z_max"};
  if (has_surface_) keys.insert(keys.end(), {"surface", "surfaces"});
  table.allow_only(keys);
  if (const auto list = table.find("surfaces")) take_surfaces(*list);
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
    boundaries[axis] = kind_of(2 * axis);
    if (kind_of(2 * axis + 1) == boundaries[axis]) continue;
    of(last_set_[axis]).fail("one end of an axis cannot be periodic while the other is not");
  }
  if (has_surface_ && kind_of(kSurface) == Boundary::kPeriodic)
    of(kSurface).fail("a surface cannot be periodic");
  return boundaries;
}

}  // namespace quench::io

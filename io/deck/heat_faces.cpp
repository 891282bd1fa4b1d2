// Reads heat's boundary conditions.
#include <fmt/format.h>

#include <algorithm>

#include "io/deck/heat_sections.hpp"
#include "kernels/formula/calculus.hpp"

namespace quench::io {
namespace {

// A formula of position and the normal, and perhaps of time.
Formula without_fields(const Entry& entry, const Scope& scope, bool time) {
  Formula read = scope.formula(entry, {.time = time, .complex = false});
  const auto is_field = [](const Expr& leaf) {
    return leaf.op() == Op::kVariable && !heat::is_normal(leaf);
  };
  if (formula::depends_on(read.value.re, is_field))
    entry.fail("this may not depend on the fields (T, T_peak, liquid_fraction)");
  return read;
}

heat::Face read_face(const Entry& entry, const Scope& scope, std::vector<std::string> other_keys) {
  heat::Face face;
  if (!entry.node().is_table()) return face;
  const std::size_t others = other_keys.size();
  other_keys.insert(other_keys.end(),
                    {"temperature", "flux", "convection", "emissivity", "ambient"});
  entry.allow_only(other_keys);
  face.origin = entry.origin();
  if (const auto temperature = entry.find("temperature")) {
    if (entry.members().size() > others + 1)
      temperature->fail("a face with a given temperature takes no other key");
    face.temperature = without_fields(*temperature, scope, true);
    return face;
  }
  const std::optional<Entry> exchange =
      entry.find(entry.find("convection") ? "convection" : "emissivity");
  const std::optional<Entry> ambient = entry.find("ambient");
  if (exchange && !ambient)
    exchange->fail("this needs 'ambient', the temperature of the surroundings");
  if (ambient && !exchange) ambient->fail("this needs 'convection' or 'emissivity' beside it");
  face.flux = scope.formula(entry.get("flux", 0), {.complex = false});
  face.convection = scope.formula(entry.get("convection", 0), {.complex = false});
  face.emissivity = scope.formula(entry.get("emissivity", 0), {.complex = false});
  face.ambient = scope.formula(entry.get("ambient", 0), {.complex = false});
  return face;
}

// The name of a piece of the surface, which must be fit for a column.
std::string read_name(const Entry& owner) {
  constexpr std::size_t kLongest = 64;
  const Entry entry = owner.require("name");
  std::string name = entry.text();
  const auto is_allowed = [](unsigned char c) {
    return c == '_' || (c < 128 && std::isalnum(c) != 0);
  };
  if (name.empty() || name.size() > kLongest || !std::ranges::all_of(name, is_allowed))
    entry.fail(fmt::format("a name has from 1 to {} letters, digits and underscores", kLongest));
  return name;
}

std::optional<Formula> read_jump(const BoundaryEntries& entries, const Scope& scope,
                                 const Grid& grid, int axis) {
  const Entry& entry = entries.of(2 * axis);
  const Entry& upper = entries.of(2 * axis + 1);
  if (!entry.node().is_table() && !upper.node().is_table()) return std::nullopt;
  if (&entry.node() != &upper.node())
    (entry.node().is_table() ? entry : upper)
        .fail(fmt::format("a periodic table holds for both faces, so give it as boundary.{}",
                          kAxisNames[axis]));
  entry.allow_only({"periodic", "jump"});
  if (!entry.require("periodic").boolean())
    entry.require("periodic").fail("must be true; for a wall, leave this key out");
  const std::optional<Entry> jump = entry.find("jump");
  if (!jump) return std::nullopt;
  if (grid.points[axis] < 2) jump->fail("this needs at least two points along the axis");
  return scope.formula(*jump, {.position = false, .fields = false, .complex = false});
}

}  // namespace

void read_heat_faces(const BoundaryEntries& entries, const Scope& scope, const Stage& stage,
                     heat::Model& model) {
  for (int face = 0; face <= heat::kSurface; ++face) {
    const bool is_periodic =
        face < heat::kSurface && stage.boundaries[face / 2] == Boundary::kPeriodic;
    if (!is_periodic) model.faces[face] = read_face(entries.of(face), scope, {});
    if (is_periodic && face % 2 == 0)
      model.jumps[face / 2] = read_jump(entries, scope, stage.grid, face / 2);
    model.faces[face].name = heat::kFaceNames[face];
  }
  if (stage.grid.geometry != Geometry::kCartesian && stage.grid.lower[0] == 0 &&
      !model.faces[0].is_insulated()) {
    if (entries.of(0).name() != "x")
      entries.of(0).fail("the radius begins at 0, so this face has no area");
    model.faces[0] = {};
    model.faces[0].name = heat::kFaceNames[0];
  }
  for (const Entry& entry : entries.surfaces()) {
    const Entry where = entry.require("where");
    heat::Face& face = model.faces.emplace_back(read_face(entry, scope, {"name", "where"}));
    face.name = read_name(entry);
    face.where = without_fields(where, scope, false);
    if (std::ranges::count(heat::kFaceNames, face.name) > 0)
      entry.require("name").fail("a face of the box, or the rest of the surface, has this name");
    if (model.shape().is_constant() && model.solid)
      entry.fail("the part fills the box, so it has no surface of its own");
  }
}

}  // namespace quench::io

// Reads the coefficients of [heat]. Named materials become choices within the same formulas.
#include <fmt/format.h>

#include <algorithm>

#include "io/deck/heat_sections.hpp"
#include "kernels/base/text.hpp"
#include "solvers/averaging/separation.hpp"
#include "solvers/averaging/spatial_formula.hpp"

namespace quench::io {
namespace {

constexpr Allowed kOfAnything{.complex = false};
constexpr Allowed kOfSource{.complex = false, .integrals = true};
constexpr Allowed kOfPower{.position = false, .fields = false, .complex = false, .integrals = true};
constexpr Allowed kOfSpaceAndFields{.time = false, .complex = false};
constexpr Allowed kOfSpace{.time = false, .fields = false, .complex = false};

// The coefficients of [heat] itself, or of one material.
struct Coefficients {
  std::optional<std::array<Formula, kAxes>> conductivity;
  bool is_isotropic = true;
  Formula capacity;
  Formula source;
  std::optional<heat::Melting> melting;
};

void read_conductivity(const Entry& entry, const Scope& scope, int dimensions, Coefficients& own) {
  const std::vector<Entry> items = entry.items();
  own.is_isotropic = !entry.node().is_array();
  if (!own.is_isotropic && std::ssize(items) != dimensions)
    entry.fail(fmt::format("expected one value, or one for each axis of the {}D grid", dimensions));
  std::array<Formula, kAxes>& k = own.conductivity.emplace();
  for (int axis = 0; axis < dimensions; ++axis)
    k[axis] = own.is_isotropic && axis > 0 ? k[0] : scope.formula(items[axis], kOfAnything);
}

// The keys that the table lacks keep their values from `own`.
Coefficients read_coefficients(const Entry& table, const Scope& scope, int dimensions,
                               Coefficients own) {
  if (const auto entry = table.find("conductivity"))
    read_conductivity(*entry, scope, dimensions, own);
  if (const auto entry = table.find("capacity"))
    own.capacity = scope.formula(*entry, kOfSpaceAndFields);
  if (const auto entry = table.find("source")) own.source = scope.formula(*entry, kOfSource);
  if (const std::optional<Entry> range = table.find("melting_range")) {
    const std::vector<Entry> ends = range->items();
    if (ends.size() != 2) range->fail("expected [solidus, liquidus]; the two may be equal");
    own.melting = {scope.formula(table.get("latent_heat", 0), kOfSpace),
                   scope.formula(ends[0], kOfSpace), scope.formula(ends[1], kOfSpace)};
  } else if (const auto latent = table.find("latent_heat")) {
    if (!own.melting) latent->fail("this needs 'melting_range' beside it");
    own.melting->latent_heat = scope.formula(*latent, kOfSpace);
  }
  return own;
}

std::vector<Entry> tables_in(const Entry& heat, const std::string& key) {
  constexpr std::size_t kMost = 256;
  const std::optional<Entry> list = heat.find(key);
  if (!list) return {};
  std::vector<Entry> items = list->items();
  if (!list->node().is_array() ||
      !std::ranges::all_of(items, [](const Entry& item) { return item.node().is_table(); }))
    list->fail(fmt::format("each of these begins with [[heat.{}]], in double brackets", key));
  if (items.size() > kMost) list->fail(fmt::format("there may be at most {} of these", kMost));
  return items;
}

// Lets a material's coefficients take the place of `all` where it lies.
void overlay(Coefficients& all, const Coefficients& own, const Expr& where,
             const std::string& origin) {
  const auto choose = [&](Formula& into, const Formula& inside, const char* key) {
    if (into.value.re.identity() == inside.value.re.identity()) return;
    into = {select(where, inside.value.re, into.value.re),
            fmt::format("{} (the {} of one of them)", origin, key)};
  };
  all.is_isotropic &= own.is_isotropic;
  for (int axis = 0; axis < kAxes; ++axis) {
    std::array<Formula, kAxes>& k = all.conductivity.value();
    if (all.is_isotropic && axis > 0 && !k[axis].value.re.is(0))
      k[axis] = k[0];
    else
      choose(k[axis], own.conductivity.value()[axis], "conductivity");
  }
  choose(all.capacity, own.capacity, "capacity");
  choose(all.source, own.source, "source");
  if (!all.melting && !own.melting) return;
  const heat::Melting none{{0, origin}, {heat::kNeverMelts, origin}, {heat::kNeverMelts, origin}};
  const heat::Melting inside = own.melting.value_or(none);
  all.melting = all.melting.value_or(none);
  choose(all.melting->latent_heat, inside.latent_heat, "latent_heat");
  choose(all.melting->solidus, inside.solidus, "solidus");
  choose(all.melting->liquidus, inside.liquidus, "liquidus");
}

// Takes a material out of the earlier regions with a power, which lie within `extents`. Leaving out
// the materials that cannot overlap a region keeps its formula short.
void cut_out_of_powers(const Expr& outside, const Box& extent, std::span<const Box> extents,
                       heat::Model& model) {
  for (std::size_t i = 0; i < model.powers.size(); ++i) {
    if (overlap(extents[i], extent)) model.powers[i].region = model.powers[i].region * outside;
  }
}

void set_coefficients(const Coefficients& all, const Scope& scope, int dimensions,
                      heat::Model& model) {
  model.conductivity = all.conductivity.value();
  // A mean over each cell would lose the layers of a finer array.
  for (int axis = 0; axis < dimensions; ++axis) {
    Value& k = model.conductivity[axis].value;
    k = all.is_isotropic && axis > 0 ? model.conductivity[0].value : scope.at_own_resolution(k.re);
  }
  model.is_isotropic = all.is_isotropic;
  model.capacity = all.capacity;
  model.source = all.source;
  model.melting = all.melting;
}

heat::Contact read_contact(const Entry& entry, const Scope& scope,
                           const std::vector<std::string>& names) {
  entry.allow_only({"between", "resistance"});
  const Entry between = entry.require("between");
  if (between.items().size() != 2) between.fail(R"(expected two materials, as in ["die", "lid"])");
  heat::Contact contact{{}, scope.number(entry.require("resistance")), entry.origin()};
  if (contact.resistance < 0) entry.require("resistance").fail("must not be negative");
  for (int side = 0; const Entry& item : between.items()) {
    const auto found = std::ranges::find(names, item.text());
    if (found == names.end())
      item.fail(fmt::format("no material is called '{}'{}", item.text(),
                            formula::did_you_mean(item.text(), names)));
    contact.between.at(side++) = static_cast<int>(found - names.begin()) + 1;
  }
  std::ranges::sort(contact.between);
  if (contact.between[0] == contact.between[1]) between.fail("expected two different materials");
  return contact;
}

void read_contacts(const Entry& heat, const Scope& scope, const std::vector<std::string>& names,
                   heat::Model& model) {
  for (const Entry& entry : tables_in(heat, "contacts")) {
    const heat::Contact contact = read_contact(entry, scope, names);
    if (std::ranges::count(model.contacts, contact.between, &heat::Contact::between) > 0)
      entry.fail("these two materials already have a contact");
    model.contacts.push_back(contact);
  }
}

// A capacity of 1 beside those of real materials can only be an oversight.
void require_capacities(const Entry& heat, std::span<const Entry> materials) {
  const auto has_capacity = [](const Entry& table) { return table.find("capacity").has_value(); };
  const auto lacking = std::ranges::find_if_not(materials, has_capacity);
  if (has_capacity(heat) || lacking == materials.end() ||
      std::ranges::none_of(materials, has_capacity))
    return;
  lacking->fail("this needs a 'capacity', as the other materials have, or one in [heat]");
}

bool stores_heat_anew(const Entry& table, const Scope& scope) {
  const auto is_set = [&](const Entry& formula) { return scope.is_set_with_grid(formula); };
  return std::ranges::any_of(
      std::array{"solid", "where", "capacity", "latent_heat", "melting_range"},
      [&](const char* key) {
        const std::optional<Entry> entry = table.find(key);
        return entry && std::ranges::any_of(entry->items(), is_set);
      });
}

}  // namespace

void read_heat_materials(const Entry& heat, const Scope& scope, const Stage& stage,
                         heat::Model& model) {
  const int dimensions = stage.grid.dimensions;
  const std::vector<Entry> materials = tables_in(heat, "materials");
  if (materials.empty()) static_cast<void>(heat.require("conductivity"));
  if (stage.evolves()) require_capacities(heat, materials);
  const Coefficients background =
      read_coefficients(heat, scope, dimensions,
                        {{},
                         true,
                         scope.formula(heat.get("capacity", 1), kOfSpaceAndFields),
                         scope.formula(heat.get("source", 0), kOfSource),
                         {}});
  if (const auto solid = heat.find("solid")) model.solid = scope.formula(*solid, kOfSpace);

  Coefficients all = background;
  std::vector<std::string> names;
  const CellBoxes cells(stage.grid, 0);
  std::vector<Box> extents;  // of the regions with a power
  Expr in_none = 1;
  for (const Entry& material : materials) {
    material.allow_only({"name", "where", "conductivity", "capacity", "source", "power",
                         "latent_heat", "melting_range"});
    const std::string name = material.require("name").text();
    if (std::ranges::count(names, name) > 0)
      material.require("name").fail("another material has this name");
    names.push_back(name);
    const Expr outside = equal(scope.formula(material.require("where"), kOfSpace).value.re, 0);
    const Expr where = equal(outside, 0);
    Coefficients own = read_coefficients(material, scope, dimensions, background);
    if (!own.conductivity) material.fail("this needs a 'conductivity', because [heat] has none");
    const Box extent = is_spatial(where) ? SpatialFormula({where}, cells).support()
                                         : cells.box_of(stage.grid.whole());
    cut_out_of_powers(outside, extent, extents, model);
    if (const auto power = material.find("power")) {
      if (material.find("source")) power->fail("give either 'power' or 'source', not both");
      extents.push_back(extent);
      own.source = {0, power->origin()};
      model.powers.push_back({where, scope.formula(*power, kOfPower)});
    }
    // With no background, the first material also stands wherever none does.
    if (all.conductivity) overlay(all, own, where, heat.require("materials").origin());
    if (!all.conductivity) all = own;
    model.material = select(where, static_cast<double>(names.size()), model.material);
    in_none = in_none * outside;
  }
  if (!background.conductivity)
    model.solid = {model.shape() * equal(in_none, 0),
                   model.solid ? model.solid->origin : heat.require("materials").origin()};

  set_coefficients(all, scope, dimensions, model);
  model.has_new_materials =
      stores_heat_anew(heat, scope) || std::ranges::any_of(materials, [&](const Entry& own) {
        return stores_heat_anew(own, scope);
      });
  read_contacts(heat, scope, names, model);
}

}  // namespace quench::io

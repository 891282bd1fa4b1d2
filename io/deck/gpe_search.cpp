#include "io/deck/gpe_search.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/deck/sections.hpp"
#include "kernels/base/text.hpp"

namespace quench::io {
namespace {

constexpr Index kMostStarts = 1000;

void read_winding(const Entry& entry, const Scope& scope, const Grid& grid,
                  gpe::Symmetry& symmetry) {
  const Index fewest = std::min(grid.points[0], grid.points[1]);
  if (fewest == 1) entry.fail("a winding about z needs a grid that extends along both x and y");
  // A larger winding would have less than about six points to a turn of its phase, even at the box.
  symmetry.winding.fill(static_cast<int>(scope.whole(entry, -fewest / 2, fewest / 2)));
  symmetry.has_winding = true;
}

gpe::Symmetry read_symmetry(const Entry& table, const Scope& scope, const Grid& grid,
                            int components) {
  table.allow_only({"x", "y", "z", "winding"});
  if (table.members().empty()) table.fail(R"(name an axis or a winding, or write "none")");
  gpe::Symmetry symmetry;
  if (const auto winding = table.find("winding")) read_winding(*winding, scope, grid, symmetry);
  for (int axis = 0; axis < kAxes; ++axis) {
    const std::optional<Entry> parity = table.find(kAxisNames[axis]);
    if (!parity) continue;
    if (axis >= grid.dimensions) refuse_missing_axis(*parity, grid.dimensions);
    if (axis < 2 && symmetry.has_winding)
      parity->fail("a winding about z goes with a parity in z, but not with one in x or y");
    const bool is_odd = parity->choice({"even", "odd"}) == 1;
    if (grid.points[axis] > 1) {
      symmetry.odd[axis_bit(axis)] = is_odd ? (1 << components) - 1 : 0;
    } else if (is_odd) {
      parity->fail("an axis with one point has no odd state");
    }
  }
  return symmetry;
}

std::vector<std::string> ignored_keys(const Entry& stage, const gpe::Model& model) {
  const auto acts = [](const Formula& formula) { return !formula.value.is(0); };
  std::vector<std::string> keys;
  if (std::ranges::any_of(model.loss, acts)) keys.emplace_back("gpe.loss");
  if (acts(model.damping)) keys.emplace_back("gpe.damping");
  if (model.holds_norm || std::ranges::any_of(model.chemical_potential, acts))
    keys.emplace_back("gpe.chemical_potential");
  if (acts(model.temperature)) keys.emplace_back("gpe.temperature");
  if (model.cutoff) keys.emplace_back("gpe.cutoff");
  for (const char* key : {"snapshot_every", "diagnostics_every"}) {
    if (const auto interval = stage.find(key)) keys.push_back(interval->key());
  }
  return keys;
}

}  // namespace

gpe::Search read_search(const Entry& stage, const Scope& scope, const Grid& grid,
                        const gpe::Model& model) {
  gpe::Search search;
  const Entry symmetry = stage.get("symmetry", "auto");
  search.symmetry_origin = symmetry.origin();
  const std::string word = formula::lower_case(symmetry.node().value_or(std::string()));
  if (symmetry.node().is_table()) {
    search.symmetry = read_symmetry(symmetry, scope, grid, model.components());
  } else if (word != "auto" && word != "none") {
    symmetry.fail(
        R"(expected "auto", "none", or a table such as { x = "odd" } or { winding = 1 })");
  }
  search.keeps_parity = word == "auto";
  if (const auto starts = stage.find("starts"))
    search.starts = static_cast<int>(scope.whole(*starts, 1, kMostStarts));
  search.ignored_keys = ignored_keys(stage, model);
  return search;
}

// A symmetry is the deck's doing if it may stem from [initial], an `apply` or a stage's `symmetry`.
// One that a free search has come upon by itself is not: holding it would hide the next transition.
void trace_starts(gpe::GpeProblem& problem, bool has_initial_state) {
  bool may_have_parity = has_initial_state;
  bool may_have_winding = has_initial_state;
  for (std::size_t i = 0; i < problem.stages.size(); ++i) {
    const Stage& stage = problem.stages[i];
    if (!stage.apply.empty()) may_have_parity = may_have_winding = true;
    if (!stage.relaxes()) continue;
    gpe::Search& search = problem.models[i].search;
    const bool rotates = !frozen(gpe::real(problem.models[i].rotation), stage.clock_at(0)).is(0);
    search.begins_with_guess = i == 0 && !may_have_parity;
    search.keeps_parity = search.keeps_parity && may_have_parity;
    search.keeps_winding = search.keeps_parity && may_have_winding && !rotates;
    may_have_parity = search.keeps_parity || !search.symmetry.is_empty();
    may_have_winding = search.keeps_winding || search.symmetry.has_winding;
  }
}

}  // namespace quench::io

// Reads [output.views], the slices and sums that a run writes beside its snapshots.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "io/deck/sections.hpp"

namespace quench::io {
namespace {

constexpr std::size_t kMaxViews = 64;

void read_axes(const Entry& entry, const Scope& scope, const Grid& grid, OutputView& view) {
  const auto take = [&](const Entry& cause, int axis) {
    if (axis >= grid.dimensions) refuse_missing_axis(cause, grid.dimensions);
    view.axes |= axis_bit(axis);
  };
  for (int axis = 0; axis < kAxes; ++axis) {
    const std::optional<Entry> position = entry.find(kAxisNames[axis]);
    if (!position) continue;
    take(*position, axis);
    view.at[axis] = read_coordinate(*position, *position, scope, grid, axis);
  }
  if (const auto sum = entry.find("sum")) {
    if (view.axes != 0) sum->fail("a view is either a slice or a sum, not both");
    view.is_sum = true;
    for (const Entry& axis : sum->items())
      take(axis, static_cast<int>(axis.choice({kAxisNames.begin(), kAxisNames.end()})));
  }
  if (view.axes == 0)
    entry.fail("expected a slice, as in { y = 0 }, or a sum, as in { sum = \"y\" }");
  if (std::popcount(view.axes) == grid.dimensions) {
    entry.fail(
        fmt::format("this leaves no axis of the {}D grid; for a single number, use output.{}",
                    grid.dimensions, view.is_sum ? "integrals" : "probes"));
  }
}

// The fields of a view that lists none: the snapshots' fields, or else the problem's defaults. A
// sum leaves out phases, since their sum means nothing.
std::vector<NamedFormula> default_view_fields(std::vector<NamedFormula> fields, bool is_sum,
                                              const Scope& scope, const OutputDefaults& defaults) {
  const auto is_useless = [&](const NamedFormula& field) {
    return is_sum && std::ranges::count(defaults.angles, field.name) > 0;
  };
  if (std::ranges::all_of(fields, is_useless)) fields = default_fields(scope, defaults);
  std::erase_if(fields, is_useless);
  return fields;
}

}  // namespace

std::vector<OutputView> read_views(const Entry& views, const Scope& scope,
                                   const OutputDefaults& defaults, const Stage& stage) {
  const std::vector<Entry> entries = views.members();
  if (entries.size() > kMaxViews) views.fail(fmt::format("a run has at most {} views", kMaxViews));
  std::vector<OutputView> all;
  for (const Entry& entry : entries) {
    entry.require_identifier();
    entry.allow_only({"x", "y", "z", "sum", "every", "fields"});
    OutputView& view = all.emplace_back();
    view.name = entry.name();
    read_axes(entry, scope, stage.grid, view);
    const std::optional<Entry> every = entry.find("every");
    view.every = every ? scope.positive(*every) : stage.snapshot_every;
    const std::optional<Entry> fields = entry.find("fields");
    view.fields = fields ? read_fields(*fields, scope)
                         : default_view_fields(stage.observables.snapshot_fields, view.is_sum,
                                               scope, defaults);
    if (view.fields.empty()) fields->fail("a view needs at least one field");
  }
  return all;
}

}  // namespace quench::io

#include "io/deck/gpe_long_range.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numbers>
#include <ranges>

#include "io/deck/gpe_model.hpp"
#include "solvers/gpe/core/long_range.hpp"

namespace quench::io {
namespace {

constexpr Allowed kSymbolOfTime{
    .position = false, .fields = false, .complex = false, .wavenumbers = true};

struct DipolarReader {
  using Kernel = gpe::Dipolar::Kernel;

  const Entry& table;
  const Scope& scope;
  const Stage& stage;
  const Grid& grid = stage.grid;

  [[nodiscard]] std::optional<gpe::Dipolar> read(int components) const {
    table.allow_only({"strength", "direction", "kernel", "radius", "periodic", "width"});
    const Entry kernel = table.get("kernel", "isolated");
    gpe::Dipolar dipolar{
        .strength = read_matrix(table.require("strength"), scope, components, kOfTime),
        .direction = read_direction(table.get("direction", toml::array{0, 0, 1})),
        .kernel = static_cast<Kernel>(kernel.choice({"isolated", "sphere", "periodic"})),
        .radius = std::min({grid.length(0), grid.length(1), grid.length(2)}) / 2,
        .widths = read_widths(),
        .origin = table.origin()};
    if (dipolar.kernel == Kernel::kSphere && grid.dimensions != kAxes)
      kernel.fail(R"("sphere" needs a 3D grid; use "isolated" or "periodic")");
    dipolar.isolated_axes = read_isolated_axes(dipolar.kernel);
    table.note_default("radius", dipolar.radius);
    if (const auto radius = table.find("radius")) {
      if (dipolar.kernel != Kernel::kSphere) radius->fail("only kernel = \"sphere\" has a radius");
      dipolar.radius = scope.positive(*radius);
      dipolar.origin = radius->origin();
    }
    if (std::ranges::all_of(std::views::join(dipolar.strength),
                            [](const Formula& entry) { return entry.value.is(0); }))
      return std::nullopt;
    return dipolar;
  }

  [[nodiscard]] std::array<Formula, kAxes> read_direction(const Entry& list) const {
    std::array<Formula, kAxes> direction;
    Expr length_squared = 0;
    for (auto* along = direction.begin();
         const Entry& item : items_of(list, kAxes, "3 values, for x, y and z")) {
      *along = scope.formula(item, kOfTime);
      length_squared = length_squared + square(along++->value.re);
    }
    if (frozen(length_squared, stage.clock_at(0)).is(0)) list.fail("a direction cannot be zero");
    for (Formula& along : direction)
      along.value = along.value.re * (1 / Expr::apply(Op::kSqrt, length_squared));
    return direction;
  }

  [[nodiscard]] double read_width(const Entry& entry) const {
    constexpr double kMostRatio = 1e9;
    const double width = scope.positive(entry);
    if (width * kMostRatio < grid.spacing(0) || width > kMostRatio * grid.length(0))
      entry.fail(fmt::format("{:g} is out of all proportion to the grid; check its unit", width));
    return width;
  }

  [[nodiscard]] std::vector<double> read_widths() const {
    const std::optional<Entry> width = table.find("width");
    const int missing = kAxes - grid.dimensions;
    if (!width) {
      if (missing == 0) return {};
      table.fail(
          fmt::format("dipoles need a 3D grid, or on this {}D one a width: psi then goes as "
                      "exp(-r^2 / (2 width^2)) along each missing axis",
                      grid.dimensions));
    }
    if (missing == 0)
      width->fail("this is the cloud's width along the axes that a grid lacks, but this one is 3D");
    if (!width->node().is_array())
      return std::vector(missing, read_width(*width));  // NOLINT(*-braced-init-list)
    std::vector<double> widths;
    for (const Entry& item :
         items_of(*width, missing, missing == 1 ? "one width, for z" : "two widths, for y and z"))
      widths.push_back(read_width(item));
    return widths;
  }

  [[nodiscard]] AxisSet read_isolated_axes(Kernel kernel) const {
    AxisSet isolated = kernel == Kernel::kIsolated ? first_axes(grid.dimensions) : 0;
    const std::vector<std::string> names(kAxisNames.begin(), kAxisNames.begin() + grid.dimensions);
    const Entry periodic = table.get("periodic", toml::array{});
    for (const Entry& item : periodic.items()) {
      if (!item.node().is_string())
        item.fail(R"(expected the axes that have images, as in ["x"] or ["x", "y"])");
      const auto axis = static_cast<int>(item.choice(names));
      if (kernel != Kernel::kIsolated)
        periodic.fail("only kernel = \"isolated\" takes a list of periodic axes");
      if (stage.boundaries[axis] == Boundary::kWall)
        item.fail(fmt::format("{} has walls, so the gas has no images along it", names[axis]));
      isolated &= ~axis_bit(axis);
    }
    return isolated;
  }
};

}  // namespace

void read_long_range(const Entry& section, const Scope& scope, const Stage& stage,
                     gpe::Model& model) {
  if (const auto dipolar = section.find("dipolar"))
    model.dipolar = DipolarReader{*dipolar, scope, stage}.read(model.components());
  const std::optional<Entry> nonlocal = section.find("nonlocal");
  if (!nonlocal) return;
  model.nonlocal = scope.formula(*nonlocal, kSymbolOfTime);
  for (const int axis : axes_in(stage.grid.long_axes()))
    model.long_wave[axis] = 2 * std::numbers::pi / stage.grid.length(axis);
  model.reports_nonlocal = true;
  if (gpe::LongRange::channels(stage, model) > kMaxCarried) {
    nonlocal->fail(fmt::format(
        "this needs one convolution more than the {0} that gpe.dipolar.strength takes, and there "
        "may be at most {0}",
        kMaxCarried));
  }
}

}  // namespace quench::io

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "kernels/cuda/kernel_source.hpp"

namespace quench::cuda {
namespace {

using formula::Expr;
using formula::Op;

std::string name_of(const TilePlan::Source& source) {
  return fmt::format("{}{}", source.first == Op::kLoad ? "array" : "interim", source.second);
}

class TileText {
 public:
  TileText(const StencilSpec& spec, const TilePlan& plan, const FormulaPrinter& printer)
      : spec_(spec), plan_(plan), printer_(printer) {}

  [[nodiscard]] std::string shape() const {
    return fmt::format(R"(struct Shape {{
  static constexpr int kMarchAxis = {}, kRows = {}, kWarps = {}, kShared = {}, kArrays = {};
  static constexpr int kReach = {}, kRimColumns = {}, kRimRows = {};
  static constexpr unsigned kAxes = {};
}};
)",
                       plan_.march_axis, plan_.rows, plan_.warps, plan_.shared.size(),
                       plan_.arrays(), plan_.reach, plan_.rim_columns(), plan_.rim_rows(),
                       spec_.map.arrays[spec_.map.outputs.front().slot].axes);
  }

  [[nodiscard]] std::string march() const {
    std::string queues;
    std::string fetches;
    std::string takes;
    std::string ageing;
    int arrays = 0;
    for (const auto& [source, queue] : plan_.queues) {
      const std::string name = name_of(source);
      const bool is_array = source.first == Op::kLoad;
      const ArrayType type =
          is_array ? spec_.map.arrays[source.second] : ArrayType{false, plan_.arithmetic};
      queues += fmt::format("  Queue<{}, Shape::kRows, {}> {};\n", type_name(type.precision),
                            queue.ages, name);
      ageing += fmt::format("  {}.grow_older();\n", name);
      if (!is_array) continue;
      fetches += fmt::format("  tile.fetch<{}, {}, {}>({}, z - {});\n", arrays, type.axes,
                             type_name(type.precision), printer_.array(source.second), queue.lag);
      takes += fmt::format("  tile.take<{}>({}.age[0]);\n", arrays++, name);
    }
    return fmt::format(R"({}  const auto fetch = [&](int z) {{
{}  }};
  tile.march(fetch, [&](auto edges, int z) {{
{}{}{}  }});
)",
                       queues, fetches, takes, work(), ageing);
  }

  [[nodiscard]] std::string opening() const {
    std::set<std::pair<std::uint64_t, Index>> all;
    for (const Expr& node : post_order(spec_.roots())) {
      if (node.op() == Op::kEdge) all.emplace(node.leaf().id, static_cast<Index>(node.constant()));
    }
    std::string text;
    for (const auto& [axis, index] : all)
      text += fmt::format("  tile.note_edge({}, {});\n", axis, index);
    for (const auto& table : printer_.tables()) {
      text +=
          fmt::format("  tile.keep_table({}, {});\n", printer_.table(table), table->values.size());
    }
    return text;
  }

 private:
  [[nodiscard]] std::string computation(const std::string& into, std::size_t root, int lag) const {
    const auto read = [&](const formula::Instruction& instruction) {
      const formula::Leaf& leaf = instruction.leaf;
      const TilePlan::Source source{instruction.op, static_cast<int>(leaf.id)};
      const int age = plan_.age_of(leaf, source, lag);
      const int across = leaf.offset[plan_.row_axis()];
      return fmt::format("tile.read<{}, {}, {}>({}.age[{}], point)", leaf.offset[0], across,
                         across == 0 ? 0 : plan_.shared.at({source, age}), name_of(source), age);
    };
    return fmt::format(
        "  tile.compute(edges, {}, z - {}, [&](auto point) {{\n{}  return {};\n  }});\n", into, lag,
        printer_.statements(root, 1, read), printer_.value(root));
  }

  [[nodiscard]] std::string sharing(
      const std::function<bool(const TilePlan::Source&)>& chosen) const {
    std::string text;
    for (const auto& [plane, slot] : plan_.shared) {
      if (!chosen(plane.first)) continue;
      text += fmt::format("  tile.share<{}>({}.age[{}]);\n", slot, name_of(plane.first),
                          plane.second - 1);
    }
    return text;
  }

  [[nodiscard]] std::string work() const {
    std::string text = sharing([](const auto& source) { return source.first == Op::kLoad; });
    for (int i = 0; i < std::ssize(spec_.interims); ++i) {
      const TilePlan::Source interim{Op::kInterim, i};
      text += computation(name_of(interim) + ".age[0]", i, plan_.queues.at(interim).lag);
      text += sharing([&](const auto& source) { return source == interim; });
    }
    text += "  Patch<Real, Shape::kRows> output;\n";
    for (std::size_t i = 0; i < spec_.map.outputs.size(); ++i) {
      const int slot = spec_.map.outputs[i].slot;
      text += computation("output", spec_.interims.size() + 2 * i, plan_.output_lags[i]);
      text += fmt::format("  tile.store<{}>(output, {}, z - {});\n",
                          type_name(spec_.map.arrays[slot].precision), printer_.array(slot),
                          plan_.output_lags[i]);
    }
    return text;
  }

  const StencilSpec& spec_;
  const TilePlan& plan_;
  const FormulaPrinter& printer_;
};

}  // namespace

KernelSource tile_source(const StencilSpec& spec, const TilePlan& plan) {
  std::vector<int> stored(spec.map.outputs.size());
  std::ranges::transform(spec.map.outputs, stored.begin(), &Output::slot);
  FormulaPrinter printer(spec.roots(), spec.map.arrays, stored, spec.map.arithmetic,
                         Contraction::kForbidden);
  const TileText parts(spec, plan, printer);
  std::string text = preamble("tile.cuh", printer, {}) + parts.shape();
  text += fmt::format(R"(
extern __shared__ Complex<Real> tile[];

extern "C" __global__ __launch_bounds__({}, {})
void quench_run(const __grid_constant__ Args args) {{
  Tile<Real, Shape> tile(args.header, {}, ::tile);
{}}}
)",
                      plan.warps * device::kWarp, plan.warps > 1 ? plan.blocks : 1,
                      printer.array(stored.front()), parts.opening() + parts.march());
  return {std::move(printer), std::move(text)};
}

}  // namespace quench::cuda

// The text of a stencil that keeps its temporaries in registers; see device/register_stencil.cuh.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "kernels/cuda/codegen/kernel_source.hpp"

namespace quench::cuda {
namespace {

std::string name_of(const StencilSource& source, int part = 0) {
  return fmt::format("{}{}{}", source.first == Op::kLoad ? "array" : "temporary", source.second,
                     part == 0 ? "" : "_im");
}

struct RegisterStencilText {
  const StencilSpec& spec;
  const RegisterStencilPlan& plan;
  const FormulaPrinter& printer;

  [[nodiscard]] std::string shape() const {
    return fmt::format(
        R"(struct Shape {{
  static constexpr int kMarchAxis = {}, kRows = {}, kWarps = {}, kShared = {}, kArrays = {};
  static constexpr int kReach = {}, kOverlapColumns = {}, kOverlapRows = {}, kAhead = {};
  static constexpr int kUnrolled = {}, kAxes = {};
  static constexpr bool kMayMiss = {};
}};
)",
        plan.march_axis, plan.rows, plan.warps, plan.shared.size(), plan.arrays(), plan.reach,
        plan.overlap_columns(), plan.overlap_rows(), plan.ahead, plan.unrolled,
        spec.map.arrays[spec.map.outputs.front().slot].axes,
        std::ranges::any_of(printer.tables(), &formula::LookupTable::is_partly_cached));
  }

  [[nodiscard]] std::string march() const {
    std::string queues;
    std::string fetches;
    std::string takes;
    std::string shifts;
    int arrays = 0;
    for (const auto& [source, queue] : plan.queues) {
      for (int part = 0; part < queue.parts; ++part) {
        queues += fmt::format("  RegisterQueue<{}, Shape::kRows, {}> {};\n",
                              type_name(queue.precision), queue.ages, name_of(source, part));
        shifts += fmt::format("  {}.shift();\n", name_of(source, part));
      }
      if (source.first != Op::kLoad) continue;
      const ArrayType& type = spec.map.arrays[source.second];
      fetches += fmt::format(
          type.complex ? fmt::runtime("  tile.fetch_complex<{0}, {2}>({3}, z - {4});\n")
                       : fmt::runtime("  tile.fetch<{0}, {1}, {2}>({3}, z - {4});\n"),
          arrays, type.axes, type_name(type.precision), printer.array(source.second), queue.lag);
      takes += fmt::format("  tile.take<{}>({}.age[0]{});\n", arrays, name_of(source),
                           type.complex ? ", " + name_of(source, 1) + ".age[0]" : "");
      arrays += queue.parts;
    }
    return fmt::format(R"({}  const auto fetch = [&](int z) {{
{}  }};
  tile.march(fetch, [&](auto edges, int z) {{
{}{}{}  }});
)",
                       queues, fetches, takes, work(), shifts);
  }

  [[nodiscard]] std::string opening() const {
    std::set<std::pair<std::uint64_t, Index>> all;
    for (const Expr& node : post_order(spec.roots())) {
      if (node.op() == Op::kEdge) all.emplace(node.leaf().id, static_cast<Index>(node.constant()));
    }
    std::string text;
    for (const auto& [axis, index] : all)
      text += fmt::format("  tile.note_edge({}, {});\n", axis, index);
    for (const auto& table : printer.tables()) {
      text += fmt::format("  tile.cache_table({}, {});\n", printer.table(table),
                          table->cached_entries());
    }
    return text;
  }

  [[nodiscard]] std::string computation(const std::string& into, std::size_t root, int lag) const {
    const auto read = [&](const formula::Instruction& instruction) {
      const formula::Leaf& leaf = instruction.leaf;
      const StencilSource source{instruction.op, static_cast<int>(leaf.id)};
      const int age = plan.age_of(leaf, source, lag);
      const int across = leaf.offset[plan.row_axis()];
      return fmt::format("tile.read<{}, {}, {}>({}.age[{}], point)", leaf.offset[0], across,
                         across == 0 ? 0 : plan.shared.at({source, leaf.re_or_im, age}),
                         name_of(source, leaf.re_or_im), age);
    };
    return fmt::format(
        "  tile.compute(edges, {}, z - {}, [&](auto point) {{\n{}  return {};\n  }});\n", into, lag,
        printer.statements(root, 1, read), printer.value(root));
  }

  [[nodiscard]] std::string sharing(const std::function<bool(const StencilSource&)>& chosen) const {
    std::string text;
    for (const auto& [plane, slot] : plan.shared) {
      const auto& [source, part, age] = plane;
      if (!chosen(source)) continue;
      text += fmt::format("  tile.share<{}>({}.age[{}]);\n", slot, name_of(source, part), age - 1);
    }
    return text;
  }

  [[nodiscard]] std::string work() const {
    std::string text = sharing([](const auto& source) { return source.first == Op::kLoad; });
    for (int i = 0; i < std::ssize(spec.temporaries); ++i) {
      const StencilSource temporary{Op::kTemporary, i};
      text += computation(name_of(temporary) + ".age[0]", i, plan.queues.at(temporary).lag);
      text += sharing([&](const auto& source) { return source == temporary; });
    }
    text += "  Patch<Real, Shape::kRows> re, im;\n";
    for (std::size_t i = 0; i < spec.map.outputs.size(); ++i) {
      const int slot = spec.map.outputs[i].slot;
      const ArrayType& type = spec.map.arrays[slot];
      const std::size_t root = spec.temporaries.size() + 2 * i;
      text += computation("re", root, plan.output_lags[i]);
      if (type.complex) text += computation("im", root + 1, plan.output_lags[i]);
      text += fmt::format("  tile.store<{}>({}, {}, z - {});\n", type_name(type.precision),
                          type.complex ? "re, im" : "re", printer.array(slot), plan.output_lags[i]);
    }
    return text;
  }
};

}  // namespace

KernelSource stencil_source(const StencilSpec& spec, const RegisterStencilPlan& plan) {
  FormulaPrinter printer = stencil_printer(spec);
  const RegisterStencilText parts{spec, plan, printer};
  std::string text = preamble("register_stencil.cuh", printer, {}) + parts.shape();
  const std::string body =
      member_of_block(printer) +
      fmt::format("  RegisterStencil<Real, Shape> tile(args.header, {}, ::tile);\n",
                  printer.first_array(spec.map.outputs.front().slot)) +
      parts.opening() + parts.march();
  text += entry_point(plan.warps * device::kWarp, plan.warps > 1 ? plan.blocks : 1, body);
  return {std::move(printer),
          {kernel_name(spec.map.name, "stencil"), std::move(text), plan.shared_bytes()}};
}

}  // namespace quench::cuda

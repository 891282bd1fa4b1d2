// The text of a stencil that keeps its planes in shared memory; see device/shared_stencil.cuh.
#include <fmt/ranges.h>

#include <numeric>

#include "kernels/cuda/codegen/kernel_source.hpp"

namespace quench::cuda {
namespace {

std::string padding_type(const Margin& margin) {
  return fmt::format("Padding<{}, {}, {}, {}, {}, {}>", margin.below[0], margin.above[0],
                     margin.below[1], margin.above[1], margin.below[2], margin.above[2]);
}

struct SharedStencilText {
  const StencilSpec& spec;
  const SharedStencilPlan& plan;
  const FormulaPrinter& printer;

  [[nodiscard]] std::string types() const {
    std::string text = fmt::format(R"(struct Shape {{
  static constexpr int kWidth = {}, kHeight = {}, kThreads = {}, kWarmUp = {}, kAhead = {};
}};
)",
                                   plan.shape.width, plan.shape.height, plan.shape.threads,
                                   plan.warm_up, plan.shape.ahead);
    for (const auto& [source, ring] : plan.rings) {
      text += fmt::format("using {} = Ring<{}, {}, {}, {}>;\n", name_of(source),
                          element_type(ring.type), padding_type(ring.margin), ring.planes,
                          ring.first_byte);
    }
    return text;
  }

  // Arrays without a margin are fetched first, which is up to 4% faster on an H100.
  [[nodiscard]] std::string fetches() const {
    std::string first;
    std::string last;
    for (const auto& [source, ring] : plan.rings) {
      if (source.first != Op::kLoad) continue;
      (ring.margin == Margin{} ? first : last) +=
          fmt::format("  stencil.fetch<{}, {}>({}, z);\n", name_of(source),
                      ring.type.complex ? 1 : 2, printer.array(source.second));
    }
    return first + last;
  }

  [[nodiscard]] std::string work() const {
    std::string text;
    for (std::size_t i = 0; i < plan.layers.size(); ++i) {
      const auto& [level, margin, temporaries] = plan.layers[i];
      std::string stores;
      for (const std::size_t temporary : temporaries) {
        stores += fmt::format("  {} = {};\n", element({Op::kTemporary, temporary}, {}),
                              printer.value(temporary));
      }
      text += over_plane(margin, temporaries, stores);
      if (i + 1 == plan.layers.size() || plan.layers[i + 1].level != level)
        text += "  __syncthreads();\n";
    }
    std::vector<std::size_t> roots(2 * spec.map.outputs.size());
    std::iota(roots.begin(), roots.end(), spec.temporaries.size());
    return text +
           over_plane({}, roots, store_outputs(printer, spec.map.outputs, spec.temporaries.size()));
  }

  // The type of a ring buffer. The name has the ring's place and not its slot, so that the same
  // work on other fields is the same kernel.
  [[nodiscard]] std::string name_of(const StencilSource& source) const {
    return fmt::format("Ring{}", std::distance(plan.rings.begin(), plan.rings.find(source)));
  }

  [[nodiscard]] std::string element(const StencilSource& source,
                                    const formula::Offset& offset) const {
    return fmt::format("stencil.at<{}, {}>(point)", name_of(source), fmt::join(offset, ", "));
  }

  [[nodiscard]] std::string over_plane(const Margin& margin, std::span<const std::size_t> roots,
                                       const std::string& stores) const {
    const auto read = [&](const formula::Instruction& instruction) -> std::string {
      const StencilSource source{instruction.op, static_cast<int>(instruction.leaf.id)};
      const auto ring = plan.rings.find(source);
      if (ring == plan.rings.end()) return "";
      const char* const part = instruction.leaf.re_or_im == 0 ? ".re" : ".im";
      return element(source, instruction.leaf.offset) + (ring->second.type.complex ? part : "");
    };
    return fmt::format("  stencil.each<{}>(z, [&](auto point) {{\n{}{}  }});\n",
                       padding_type(margin), printer.statements(roots, read), stores);
  }
};

}  // namespace

KernelSource stencil_source(const StencilSpec& spec, const SharedStencilPlan& plan) {
  FormulaPrinter printer = stencil_printer(spec);
  const SharedStencilText parts{spec, plan, printer};
  std::string text = preamble("shared_stencil.cuh", printer, {}) + parts.types();
  const std::string body =
      member_of_block(printer) +
      fmt::format(R"(  const SharedStencil<Real, Shape> stencil(args.header, tile);
  const auto fetch = [&](int z) {{
{}  }};
  stencil.march(fetch, [&](int z) {{
{}  }});
)",
                  parts.fetches(), parts.work());
  text += entry_point(plan.shape.threads, plan.blocks, body);
  return {std::move(printer),
          {kernel_name(spec.map.name, "stencil"), std::move(text), plan.shared_bytes}};
}

}  // namespace quench::cuda

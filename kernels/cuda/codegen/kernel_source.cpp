#include "kernels/cuda/codegen/kernel_source.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace quench::cuda {
namespace {

std::vector<int> stored_slots(const PointwiseSpec& spec) {
  std::vector<int> slots(spec.outputs.size());
  std::ranges::transform(spec.outputs, slots.begin(), &Output::slot);
  return slots;
}

}  // namespace

std::string add_totals(const FormulaPrinter& printer, std::size_t first_root,
                       std::size_t first_total, std::size_t count) {
  std::string text;
  for (std::size_t i = 0; i < count; ++i) {
    text += fmt::format("  totals.add({}, {});\n", first_total + i, printer.value(first_root + i));
  }
  return text;
}

std::string folds_declaration(std::span<const ReduceOp> folds) {
  std::vector<std::string_view> names;
  for (const ReduceOp fold : folds) {
    names.emplace_back(std::array{"kSum", "kMin", "kMax"}[static_cast<int>(fold)]);
  }
  return fmt::format("using Folds = Totals<{}>;\n", fmt::join(names, ", "));
}

std::string opening(std::string_view header) {
  return fmt::format(R"(#include "kernels/cuda/device/{}"
using namespace quench;
using namespace quench::device;
)",
                     header);
}

std::string preamble(std::string_view header, const FormulaPrinter& printer,
                     std::span<const ReduceOp> folds) {
  return opening(header) + printer.declarations() + folds_declaration(folds) + R"(
extern "C" __global__ void QUENCH_FINISH(const __grid_constant__ Args args) {
  follow_earlier_kernel();
  Folds::finish(args.header);
}

)";
}

std::string entry_point(int threads, int blocks, const std::string& body, bool body_follows) {
  return fmt::format(R"(
extern __shared__ Complex<Real> tile[];

extern "C" __global__ __launch_bounds__({}, {})
void QUENCH_RUN(const __grid_constant__ Args args) {{
{}{}}}
)",
                     threads, blocks, body_follows ? "" : kFollow, body);
}

FormulaPrinter stencil_printer(const StencilSpec& spec) {
  return {spec.roots(), spec.map.arrays, stored_slots(spec.map), spec.map.arithmetic,
          Contraction::kForbidden};
}

KernelSource pointwise_source(const PointwiseSpec& spec, Contraction contraction) {
  const std::vector<int> stored = stored_slots(spec);
  const std::vector<formula::Expr> roots = spec.roots();
  FormulaPrinter printer(roots, spec.arrays, stored, spec.arithmetic, contraction);

  std::string body = printer.statements(0, roots.size());
  for (std::size_t i = 0; i < stored.size(); ++i) {
    body += printer.store(stored[i], printer.value(2 * i), printer.value(2 * i + 1));
  }
  body += add_totals(printer, 2 * stored.size(), 0, spec.reductions.size());

  std::string text = preamble("pointwise.cuh", printer, ops_of(spec.reductions));
  text += fmt::format(R"(extern "C" __global__ __launch_bounds__({0})
void QUENCH_RUN(const __grid_constant__ Args args) {{
  follow_earlier_kernel();
  pointwise<Real, {0}, Folds>(args.header, [&](auto point, Folds& totals) {{
{1}  }});
}}
)",
                      kPointwiseThreads, body);
  return {std::move(printer), {kernel_name(spec.name, "map"), std::move(text)}};
}

}  // namespace quench::cuda

// The text that all kernels share, and the text of a map.
#include "kernels/cuda/codegen/kernel_source.hpp"

#include <fmt/ranges.h>

namespace quench::cuda {
namespace {

// The first arguments of those device functions that have an overload for several members.
std::string header_and_members(const FormulaPrinter& printer) {
  return printer.has_members() ? "args.header, " + printer.count(FormulaPrinter::kMembers)
                               : "args.header";
}

}  // namespace

std::string add_terms(const FormulaPrinter& printer, std::size_t first_root,
                      std::size_t first_reduction, std::size_t count) {
  std::string text;
  for (std::size_t i = 0; i < count; ++i) {
    text += fmt::format("  reductions.add({}, {});\n", first_reduction + i,
                        printer.value(first_root + i));
  }
  return text;
}

std::string reductions_declaration(std::span<const ReduceOp> ops) {
  constexpr std::array kNames{"ReduceOp::kSum", "ReduceOp::kMin", "ReduceOp::kMax"};
  std::vector<std::string_view> names;
  for (const ReduceOp op : ops) names.emplace_back(kNames[static_cast<int>(op)]);
  return fmt::format("using Reductions = Reducer<{}>;\n", fmt::join(names, ", "));
}

std::string opening(std::string_view header) {
  return fmt::format(R"(#include "kernels/cuda/device/{}"
using namespace quench;
using namespace quench::device;
)",
                     header);
}

std::string preamble(std::string_view header, const FormulaPrinter& printer,
                     std::span<const ReduceOp> ops) {
  return opening(header) + printer.declarations() + reductions_declaration(ops) +
         fmt::format(R"(
extern "C" __global__ void QUENCH_FINISH(const __grid_constant__ Args args) {{
  await_previous_kernel();
  Reductions::finish({});
}}

)",
                     header_and_members(printer));
}

std::string entry_point(int threads, int blocks, const std::string& body, bool body_awaits) {
  return fmt::format(R"(
extern __shared__ Complex<Real> tile[];

extern "C" __global__ __launch_bounds__({}, {})
void QUENCH_RUN(const __grid_constant__ Args args) {{
{}{}}}
)",
                     threads, blocks, body_awaits ? "" : kAwaitPreviousKernel, body);
}

std::string member_of_block(const FormulaPrinter& printer) {
  if (!printer.has_members()) return "";
  return fmt::format("  const unsigned member = {} + blockIdx.z;\n",
                     printer.count(FormulaPrinter::kFirstMember));
}

std::string store_outputs(const FormulaPrinter& printer, std::span<const Output> outputs,
                          std::size_t root) {
  std::string text;
  for (const Output& output : outputs) {
    text += printer.store(output.slot, printer.value(root), printer.value(root + 1));
    root += 2;
  }
  return text;
}

FormulaPrinter stencil_printer(const StencilSpec& spec, Contraction contraction) {
  return {spec.roots(),        spec.map.arrays,    spec.map.output_slots(),
          spec.map.arithmetic, {spec.map.members}, contraction};
}

KernelSource pointwise_source(const PointwiseSpec& spec, Contraction contraction) {
  FormulaPrinter printer = stencil_printer({spec}, contraction);
  const std::string body = printer.statements(0, spec.roots().size()) +
                           store_outputs(printer, spec.outputs, 0) +
                           add_terms(printer, 2 * spec.outputs.size(), 0, spec.reductions.size());

  std::string text = preamble("pointwise.cuh", printer, ops_of(spec.reductions));
  text += fmt::format(R"(extern "C" __global__ __launch_bounds__({0})
void QUENCH_RUN(const __grid_constant__ Args args) {{
  await_previous_kernel();
  pointwise<Real, {0}, Reductions>({2}, [&](auto point, Reductions& reductions{3}) {{
{1}  }});
}}
)",
                      kPointwiseThreads, body, header_and_members(printer),
                      printer.has_members() ? ", unsigned member" : "");
  return {std::move(printer), {kernel_name(spec.name, "map"), std::move(text)}};
}

}  // namespace quench::cuda

#include "kernels/cuda/kernel_source.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "kernels/cuda/twiddle_tables.hpp"
#include "kernels/twiddles.hpp"

namespace quench::cuda {
namespace {

using Kind = SweepSpec::Step::Kind;

std::vector<int> stored_slots(const PointwiseSpec& spec) {
  std::vector<int> slots(spec.outputs.size());
  std::ranges::transform(spec.outputs, slots.begin(), &Output::slot);
  return slots;
}

std::string add_totals(const FormulaPrinter& printer, std::size_t first_root,
                       std::size_t first_total, std::size_t count) {
  std::string text;
  for (std::size_t i = 0; i < count; ++i) {
    text += fmt::format("  totals.add({}, {});\n", first_total + i, printer.value(first_root + i));
  }
  return text;
}

std::string roots_declaration(int order, Precision precision) {
  const auto printed = [](std::complex<double> z) {
    return fmt::format("{{Real({:a}), Real({:a})}}", z.real(), z.imag());
  };
  std::vector<std::string> roots;
  std::vector<std::string> rests;
  for (int k = 0; k < order; ++k) {
    const std::complex<double> root = rounded_root(k, order, precision);
    const std::complex<double> rest = root_of_unity(k, order) - root;
    roots.push_back(printed(conj(root)));
    rests.push_back(printed(conj(rest)));
  }
  return fmt::format(R"(template <>
struct RootsOfUnity<{0}> {{
  static constexpr int kOrder = {0};
  __device__ __forceinline__ static Complex<Real> at(int k) {{
    constexpr Complex<Real> kRoots[] = {{{1}}};
    return kRoots[k];
  }}
  __device__ __forceinline__ static Complex<Real> rest(int k) {{
    constexpr Complex<Real> kRests[] = {{{2}}};
    return kRests[k];
  }}
}};
)",
                     order, fmt::join(roots, ", "), fmt::join(rests, ", "));
}

std::string shape_declaration(const SweepSpec& spec, const SweepShape& shape) {
  std::string text = "template <int Order>\nstruct RootsOfUnity;\n";
  for (const int radix : std::set(shape.radices.begin(), shape.radices.end())) {
    text += roots_declaration(radix, spec.arithmetic);
  }
  return text + fmt::format(R"(
struct Shape {{
  static constexpr int kAxis = {}, kLength = {}, kStages = {}, kThreads = {}, kLines = {};
  static constexpr int kElements = {}, kRowPitch = {}, kLinePitch = {};
  static constexpr bool kSine = {};
  static constexpr int radix(int stage) {{
    constexpr int kRadices[] = {{{}}};
    return kRadices[stage];
  }}
  template <int Order>
  using Roots = RootsOfUnity<Order>;
}};

)",
                            spec.axis, spec.length, shape.radices.size(), shape.threads,
                            shape.lines, shape.elements(), shape.row_pitch(), shape.line_pitch(),
                            spec.basis == Basis::kSine, fmt::join(shape.radices, ", "));
}

// `pattern` with 0 to count - 1 for its {0}.
std::string for_each_carried(int count, std::string_view pattern) {
  std::string text;
  for (int i = 0; i < count; ++i) text += fmt::format(fmt::runtime(pattern), i);
  return text;
}

std::string step_body(const FormulaPrinter& printer, const SweepSpec::Step& step,
                      std::size_t first_root, std::size_t first_total) {
  std::string text = printer.statements(first_root, step.roots().size());
  for (std::size_t i = 0; i < step.slots.size(); ++i) {
    text += printer.store(step.slots[i], fmt::format("carried{}.re", i),
                          fmt::format("carried{}.im", i));
  }
  for (std::size_t i = 0; i < step.values.size(); ++i) {
    const char* pattern = "  carried{0} = Complex<Real>{{{1}, {2}}};\n";
    if (step.kind == Kind::kMultiply) {
      pattern = step.values[i].im.is(0)
                    ? "  carried{0} = {1} * carried{0};\n"
                    : "  carried{0} = carried{0} * Complex<Real>{{{1}, {2}}};\n";
    }
    text += fmt::format(fmt::runtime(pattern), i, printer.value(first_root + 2 * i),
                        printer.value(first_root + 2 * i + 1));
  }
  return text + add_totals(printer, first_root, first_total, step.reductions.size());
}

std::string step_function(std::size_t number, int carried, const std::string& body) {
  // A step is repeated for each of a thread's elements. A long one would take minutes to compile.
  constexpr Index kMostInlinedLines = 250;
  return fmt::format(
      R"(template <class At>
__device__ {} void step{}(const Args& args, At point, Folds& totals{}) {{
{}}}

)",
      std::ranges::count(body, '\n') > kMostInlinedLines * carried ? "__noinline__"
                                                                   : "__forceinline__",
      number, for_each_carried(carried, ", Complex<Real>& carried{0}"), body);
}

}  // namespace

std::string preamble(std::string_view header, const FormulaPrinter& printer,
                     std::span<const Fold> folds) {
  std::vector<std::string_view> names;
  for (const Fold fold : folds) {
    names.emplace_back(std::array{"kSum", "kMin", "kMax"}[static_cast<int>(fold)]);
  }
  return fmt::format(R"(#include "kernels/cuda/device/{}"
using namespace quench;
using namespace quench::device;
{}using Folds = Totals<{}>;

extern "C" __global__ void quench_finish(const __grid_constant__ Args args) {{
  Folds::finish(args.header);
}}

)",
                     header, printer.declarations(), fmt::join(names, ", "));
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

  std::string text = preamble("pointwise.cuh", printer, folds_of(spec.reductions));
  text += fmt::format(R"(extern "C" __global__ __launch_bounds__({0})
void quench_run(const __grid_constant__ Args args) {{
  pointwise<Real, {0}, Folds>(args.header, [&](auto point, Folds& totals) {{
{1}  }});
}}
)",
                      kPointwiseThreads, body);
  return {std::move(printer), std::move(text)};
}

KernelSource sweep_source(const SweepSpec& spec, const SweepShape& shape) {
  std::vector<formula::Expr> roots;
  std::vector<int> stored;
  for (const SweepSpec::Step& step : spec.steps) {
    std::ranges::copy(step.roots(), std::back_inserter(roots));
    std::ranges::copy(step.slots, std::back_inserter(stored));
  }
  FormulaPrinter printer(roots, spec.arrays, stored, spec.arithmetic);

  std::string text = preamble("sweep.cuh", printer, spec.folds()) + shape_declaration(spec, shape);
  std::string calls;
  bool at_modes = spec.starts_at_modes();
  std::size_t first_root = 0;
  std::size_t first_total = 0;
  for (std::size_t i = 0; i < spec.steps.size(); ++i) {
    const SweepSpec::Step& step = spec.steps[i];
    if (step.is_transform()) {
      at_modes = step.kind == Kind::kForward;
      calls += for_each_carried(step.carried,
                                at_modes ? "  sweep{0}.forward();\n" : "  sweep{0}.inverse();\n");
      continue;
    }
    text += step_function(i, shape.carried, step_body(printer, step, first_root, first_total));
    first_root += step.roots().size();
    first_total += step.reductions.size();
    const bool has_effect = step.kind == Kind::kStore || step.kind == Kind::kReduce;
    calls += fmt::format(
        "  {}sweep0.at_{}([&](auto point, int e) {{ step{}(args, point, totals{}); }});\n",
        has_effect ? "if (sweep0.owns_line()) " : "", at_modes ? "modes" : "points", i,
        for_each_carried(shape.carried, ", sweep{0}[e]"));
  }
  text += fmt::format(
      R"(extern __shared__ Complex<Real> tile[];

extern "C" __global__ __launch_bounds__({0}, {1})
void quench_run(const __grid_constant__ Args args) {{
{3}  Folds totals;
{2}  totals.store_partials<{0}>(args.header, threadIdx.x, blockIdx.x);
}}
)",
      shape.block_threads(), shape.blocks, calls,
      for_each_carried(shape.carried, "  Sweep<Real, Shape> sweep{0}(args.header, tile, {0});\n"));
  return {std::move(printer), std::move(text)};
}

}  // namespace quench::cuda

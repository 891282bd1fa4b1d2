#include "kernels/cuda/kernel_source.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "kernels/cuda/twiddle_tables.hpp"
#include "kernels/twiddles.hpp"

namespace quench::cuda {
namespace {

using Kind = SweepSpec::Step::Kind;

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

std::string step_body(const FormulaPrinter& printer, const SweepSpec::Step& step,
                      std::size_t first_root, std::size_t first_total) {
  if (step.kind == Kind::kStore) return printer.store(step.slot, "carried.re", "carried.im");
  if (step.kind == Kind::kMultiply && step.value.im.is(0)) {
    return printer.statements(first_root, 1) +
           fmt::format("  carried = {} * carried;\n", printer.value(first_root));
  }
  const std::string statements = printer.statements(first_root, step.roots().size());
  if (step.kind == Kind::kReduce) {
    return statements + add_totals(printer, first_root, first_total, step.reductions.size());
  }
  return statements + fmt::format("  carried = {}Complex<Real>{{{}, {}}};\n",
                                  step.kind == Kind::kMultiply ? "carried * " : "",
                                  printer.value(first_root), printer.value(first_root + 1));
}

std::string step_function(std::size_t number, const std::string& body) {
  // A step is repeated for each of a thread's elements. A long one would take minutes to compile.
  constexpr int kMostInlinedLines = 150;
  return fmt::format(
      R"(template <class At>
__device__ {} void step{}(const Args& args, At point, Complex<Real>& carried, Folds& totals) {{
{}}}

)",
      std::ranges::count(body, '\n') > kMostInlinedLines ? "__noinline__" : "__forceinline__",
      number, body);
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

KernelSource pointwise_source(const PointwiseSpec& spec, Contraction contraction) {
  std::vector<int> stored(spec.outputs.size());
  std::ranges::transform(spec.outputs, stored.begin(), &Output::slot);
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
    if (step.kind == Kind::kStore) stored.push_back(step.slot);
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
      calls += at_modes ? "  sweep.forward();\n" : "  sweep.inverse();\n";
      continue;
    }
    text += step_function(i, step_body(printer, step, first_root, first_total));
    first_root += step.roots().size();
    first_total += step.reductions.size();
    const bool has_effect = step.kind == Kind::kStore || step.kind == Kind::kReduce;
    calls += fmt::format(
        "  {}sweep.at_{}([&](auto point, auto& carried) {{ step{}(args, point, carried, totals); "
        "}});\n",
        has_effect ? "if (sweep.owns_line()) " : "", at_modes ? "modes" : "points", i);
  }
  text += fmt::format(R"(extern __shared__ Complex<Real> tile[];

extern "C" __global__ __launch_bounds__({0}, {1})
void quench_run(const __grid_constant__ Args args) {{
  Sweep<Real, Shape> sweep(args.header, tile);
  Folds totals;
{2}  totals.store_partials<{0}>(args.header, threadIdx.x, blockIdx.x);
}}
)",
                      shape.block_threads(), shape.blocks, calls);
  return {std::move(printer), std::move(text)};
}

}  // namespace quench::cuda

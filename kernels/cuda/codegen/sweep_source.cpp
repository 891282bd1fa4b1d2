// The text of a sweep and of plane-fused sweeps; see device/sweep.cuh and device/plane_fusion.cuh.
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "kernels/cuda/codegen/kernel_source.hpp"
#include "kernels/cuda/plan/twiddle_tables.hpp"
#include "kernels/twiddles.hpp"

namespace quench::cuda {
namespace {

using Kind = SweepSpec::Step::Kind;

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

std::string shape_declaration(const SweepSpec& spec, const SweepPlan& plan) {
  std::string text = "template <int Order>\nstruct RootsOfUnity;\n";
  for (const int radix : std::set(plan.radices.begin(), plan.radices.end())) {
    text += roots_declaration(radix, spec.arithmetic);
  }
  return text + fmt::format(R"(
struct Shape {{
  static constexpr int kAxis = {}, kLength = {}, kStages = {}, kThreads = {}, kLines = {};
  static constexpr int kElements = {}, kRowPitch = {}, kLinePitch = {}, kBlockThreads = {};
  static constexpr int kModes = {};
  static constexpr bool kSine = {}, kSkewed = {}, kPreloadsTwiddles = {};
  static constexpr int radix(int stage) {{
    constexpr int kRadices[] = {{{}}};
    return kRadices[stage];
  }}
  template <int Order>
  using Roots = RootsOfUnity<Order>;
}};

)",
                            spec.axis, spec.length, plan.radices.size(), plan.threads, plan.lines,
                            plan.elements(), plan.row_pitch(), plan.line_pitch(),
                            plan.block_threads(), spec.modes(), spec.basis == Basis::kSine,
                            plan.rows == RowLayout::kSkewed, plan.preloads_twiddles,
                            fmt::join(plan.radices, ", "));
}

// Repeats `pattern` `count` times, with 0, 1, ... for its {0}.
std::string for_each_carried(int count, std::string_view pattern) {
  std::string text;
  for (int i = 0; i < count; ++i) text += fmt::format(fmt::runtime(pattern), i);
  return text;
}

std::string step_body(const FormulaPrinter& printer, const SweepSpec::Step& step,
                      std::size_t first_root, std::size_t first_reduction) {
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
  return text + add_terms(printer, first_root, first_reduction, step.reductions.size());
}

std::string step_function(std::size_t number, int carried, bool has_members,
                          const std::string& body) {
  // A step is repeated for each of a thread's elements, so inlining a long one would take minutes
  // to compile.
  constexpr Index kMostInlinedLines = 250;
  return fmt::format(
      R"(template <class At>
__device__ {} void step{}(const Args& args, At point, Reductions& reductions{}{}) {{
{}}}

)",
      std::ranges::count(body, '\n') > kMostInlinedLines * carried ? "__noinline__"
                                                                   : "__forceinline__",
      number, has_members ? ", unsigned member" : "",
      for_each_carried(carried, ", Complex<Real>& carried{0}"), body);
}

FormulaPrinter sweep_printer(const SweepSpec& spec) {
  std::vector<Expr> roots;
  std::vector<int> stored;
  for (const SweepSpec::Step& step : spec.steps) {
    std::ranges::copy(step.roots(), std::back_inserter(roots));
    std::ranges::copy(step.slots, std::back_inserter(stored));
  }
  return {roots, spec.arrays, stored, spec.arithmetic, {spec.members, spec.repeats}};
}

// A sweep's statements. There is one more run of formulas than there are transforms.
struct Calls {
  bool repeats;
  std::vector<std::string> formulas{""};
  std::vector<std::string> transforms{};
  // The first and the last step of a sweep that repeats, which stand outside its loop.
  std::string load{};
  std::string store{};

  // The statements that the next step joins.
  std::string& run_for(bool is_store) {
    if (repeats && is_store) return store;
    return repeats && load.empty() ? load : formulas.back();
  }

  [[nodiscard]] std::string repeated(const FormulaPrinter& printer,
                                     const std::string& steps) const {
    if (!repeats) return steps;
    return fmt::format(R"({}#pragma unroll 1
  for (auto left = {}; left > 0; --left) {{
{}  }}
{})",
                       load, printer.count(FormulaPrinter::kRepetitions), steps, store);
  }

  [[nodiscard]] std::string in_sequence() const {
    std::string text = formulas.front();
    for (std::size_t i = 0; i < transforms.size(); ++i) text += transforms[i] + formulas[i + 1];
    return text;
  }

  [[nodiscard]] bool has_two_equal_rounds() const {
    return transforms.size() == 4 && transforms[0] == transforms[2] &&
           transforms[1] == transforms[3];
  }

  // The statements as a loop of two rounds. That is half the code, which compiles sooner and misses
  // the instruction cache less.
  [[nodiscard]] std::string in_two_rounds() const {
    const std::string between = formulas[1] == formulas[3]
                                    ? formulas[1]
                                    : fmt::format("  if (round == 0) {{\n{}  }} else {{\n{}  }}\n",
                                                  formulas[1], formulas[3]);
    return fmt::format(R"({}#pragma unroll 1
  for (int round = 0; round < 2; ++round) {{
{}{}{}  if (round == 0) {{
{}  }}
  }}
{})",
                       formulas[0], transforms[0], between, transforms[1], formulas[2],
                       formulas[4]);
  }
};

// Whether a block may take lines of several members.
bool stacks_members(const SweepSpec& spec) { return spec.members > 1 && spec.reduce_ops().empty(); }

// The statements before a sweep's steps, which find each thread's line and member.
std::string sweep_opening(const SweepSpec& spec, const SweepPlan& plan) {
  std::string text = for_each_carried(
      plan.carried, "  Sweep<Real, Shape> sweep{0}(args.header, lines, tile, {0});\n");
  if (stacks_members(spec)) {
    text += "  unsigned member = 0;\n" +
            for_each_carried(plan.carried, "  member = sweep{0}.unstack(args.header);\n");
  } else if (spec.members > 1) {
    text += "  const unsigned member = blockIdx.x / args.header.blocks;\n";
  }
  return text;
}

// The text of a block's LineGroup.
std::string lines_of_block(const SweepSpec& spec, const FormulaPrinter& printer) {
  const std::string planes = fmt::format("args.header.count[{}]", other_axes(spec.axis)[1]);
  if (stacks_members(spec)) {
    return fmt::format("{{blockIdx.x, 0, {} * int({})}}", planes,
                       printer.count(FormulaPrinter::kMembers));
  }
  return fmt::format("{{blockIdx.x{}, 0, {}}}", spec.members > 1 ? " % args.header.blocks" : "",
                     planes);
}

// Defines sweep(args, lines, tile), which does one block's work.
std::string sweep_function(const SweepSpec& spec, const SweepPlan& plan,
                           const FormulaPrinter& printer) {
  std::string text = shape_declaration(spec, plan);
  std::map<std::string, std::size_t> functions;  // each step function's number, by its body
  Calls calls{spec.repeats};
  bool at_modes = spec.starts_at_modes();
  std::size_t first_root = 0;
  std::size_t first_reduction = 0;
  for (const SweepSpec::Step& step : spec.steps) {
    if (step.is_transform()) {
      at_modes = step.kind == Kind::kForward;
      calls.transforms.push_back(for_each_carried(
          step.carried, at_modes ? "  sweep{0}.forward();\n" : "  sweep{0}.inverse();\n"));
      calls.formulas.emplace_back();
      continue;
    }
    const auto [function, is_new] = functions.try_emplace(
        step_body(printer, step, first_root, first_reduction), functions.size());
    if (is_new)
      text += step_function(function->second, plan.carried, printer.has_members(), function->first);
    first_root += step.roots().size();
    first_reduction += step.reductions.size();
    const bool is_store = step.kind == Kind::kStore;
    std::string& run = calls.run_for(is_store);
    // Without this barrier, the compiler moves each element's formulas next to its store, and
    // spills.
    if (is_store && !run.empty()) run += "  __syncwarp();\n";
    const bool has_effect = is_store || step.kind == Kind::kReduce;
    run += fmt::format(
        "  {}sweep0.at_{}([&](auto point, int e) {{ step{}(args, point, reductions{}{}); }});\n",
        has_effect ? "if (sweep0.owns_line()) " : "", at_modes ? "modes" : "points",
        function->second, printer.has_members() ? ", member" : "",
        for_each_carried(plan.carried, ", sweep{0}[e]"));
  }
  constexpr int kFewestLoopedValues = 32;  // shorter code is faster unrolled
  const bool is_long = plan.elements() * plan.carried >= kFewestLoopedValues;
  const std::string steps =
      calls.repeated(printer, is_long && calls.has_two_equal_rounds() ? calls.in_two_rounds()
                                                                      : calls.in_sequence());
  const bool sums_by_member = spec.members > 1 && !stacks_members(spec);
  return text +
         fmt::format(
             R"(__device__ __forceinline__ void sweep(const Args& args, LineGroup lines, Complex<Real>* tile) {{
{}  Reductions reductions;
{}{}  reductions.store_partials<Shape::kBlockThreads>(args.header, threadIdx.x, {});
}}
)",
             sweep_opening(spec, plan), plan.preloads_twiddles ? kAwaitPreviousKernel : "", steps,
             sums_by_member ? "lines.block, member" : "blockIdx.x");
}

}  // namespace

KernelSource sweep_source(const SweepSpec& spec, const SweepPlan& plan) {
  FormulaPrinter printer = sweep_printer(spec);
  std::string text =
      preamble("sweep.cuh", printer, spec.reduce_ops()) + sweep_function(spec, plan, printer);
  text += entry_point(plan.block_threads(), plan.blocks,
                      fmt::format("  sweep(args, {}, tile);\n", lines_of_block(spec, printer)),
                      plan.preloads_twiddles);
  return {std::move(printer),
          {kernel_name(spec.name, "sweep"), std::move(text), plan.shared_bytes(spec.arithmetic)}};
}

// Sweeps with the same text share one function body, or the kernel would outgrow the instruction
// cache.
PlaneFusionSource plane_fusion_source(std::span<const SweepSpec> specs,
                                      const PlaneFusionPlan& plan) {
  PlaneFusionSource source;
  std::vector<std::string> bodies;
  for (std::size_t i = 0; i < specs.size(); ++i) {
    const FormulaPrinter& printer = source.printers.emplace_back(sweep_printer(specs[i]));
    const std::string body = printer.declarations() + reductions_declaration({}) +
                             sweep_function(specs[i], plan.sweeps[i].plan, printer);
    source.bodies.push_back(static_cast<int>(std::ranges::find(bodies, body) - bodies.begin()));
    if (source.bodies.back() == std::ssize(bodies)) bodies.push_back(body);
  }

  std::string text = opening("plane_fusion.cuh");
  std::string members;
  std::string cases;
  for (int i = 0; i < std::ssize(bodies); ++i) {
    const Index instances = std::ranges::count(source.bodies, i);
    text += fmt::format("\nnamespace body{} {{\n{}}}\n", i, bodies[i]);
    members += fmt::format("  body{0}::Args body{0}[{1}];\n", i, instances);
    cases += fmt::format(
        "    {1}if (info.body == {0}) body{0}::sweep(args.body{0}[{2}], lines, tile);\n", i,
        i > 0 ? "else " : "", instances > 1 ? "info.instance" : "0");
  }
  text += fmt::format(R"(
using Real = body0::Real;
struct Args {{
  PlaneFusionHeader header;
{}}};

extern "C" __global__ void QUENCH_FINISH(const __grid_constant__ Args) {{}}
)",
                      members);
  const std::string dispatch = fmt::format(
      "  plane_fusion<{}>(args.header, [&](const auto& info, LineGroup lines) {{\n{}  }});\n",
      specs.size(), cases);
  text += entry_point(plan.threads, plan.blocks, dispatch);
  source.module = {kernel_name(specs.front().name, "sweep") + "_plane_fused", std::move(text),
                   plan.shared_bytes};
  return source;
}

}  // namespace quench::cuda

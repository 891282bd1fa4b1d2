#include "kernels/cuda/generated_backend.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "kernels/cuda/kernel.hpp"
#include "kernels/cuda/plan/twiddle_tables.hpp"
#include "kernels/unfused_stencil.hpp"

namespace quench::cuda {
namespace {

std::string magnitude(Index count) {
  return fmt::format("2^{}", std::bit_width(static_cast<std::uint64_t>(count | 1)) - 1);
}

std::string topic_of(const SweepSpec& spec, const SweepPlan& plan) {
  return fmt::format("{} {} transforms of {} along {}, {} carried, {} lines",
                     std::ranges::count_if(spec.steps, &SweepSpec::Step::is_transform),
                     spec.basis == Basis::kSine ? "sine" : "Fourier", fmt::join(plan.radices, "x"),
                     "xyz"[spec.axis], plan.carried, magnitude(spec.all_lines())) +
         ", " + type_name(spec.arithmetic);
}

std::string topic_of(const char* kind, const StencilSpec& spec) {
  const StencilLayers layers(spec);
  return fmt::format("{} of reach {}, {} sources, {} interims, {} outputs, {}", kind,
                     layers.reach(), layers.margins.size(), spec.temporaries.size(),
                     spec.map.outputs.size(), type_name(spec.map.arithmetic));
}

// The plans of a register stencil, which depend on the size of the lookup tables that the kernel
// keeps in shared memory.
std::vector<RegisterStencilPlan> register_plans(const StencilSpec& spec,
                                                const DeviceLimits& limits) {
  const FormulaPrinter printer = stencil_printer(spec);
  Index entries = 0;
  for (const auto& table : printer.tables()) entries += table->cached_entries();
  return plan_register_stencil(spec, entries, limits);
}

}  // namespace

void GeneratedBackend::synchronize() {
  for (Module* module : compiling_) module->load();
  compiling_.clear();
  wait();
}

Module& GeneratedBackend::module_for(const ModuleSource& source) {
  std::unique_ptr<Module>& module = modules_[source];
  if (!module) {
    module = compile(source);
    compiling_.push_back(module.get());
  }
  return *module;
}

Buffer GeneratedBackend::upload(std::span<const std::byte> bytes) {
  Buffer memory = allocate(std::ssize(bytes));
  copy(memory.get(), bytes.data(), std::ssize(bytes));
  wait();
  return memory;
}

std::vector<std::shared_ptr<std::byte>> GeneratedBackend::tables_of(const FormulaPrinter& printer) {
  std::vector<std::shared_ptr<std::byte>> copies;
  for (const FormulaPrinter::TablePointer& table : printer.tables()) {
    std::shared_ptr<std::byte>& copy = copies.emplace_back(uploads_[table.get()].lock());
    if (!copy) uploads_[table.get()] = copy = upload(std::as_bytes(std::span(table->values)));
  }
  return copies;
}

template <class Plan, class Build>
auto GeneratedBackend::build_chosen(const std::string& topic, const std::vector<Plan>& plans,
                                    const Build& build) {
  std::vector<std::string> options;
  for (const Plan& plan : plans) {
    if (std::ranges::count(options, plan.name()) == 0) options.push_back(plan.name());
  }
  const Plan& chosen =
      *std::ranges::find(plans, options[tuning_.choose(topic, options)], &Plan::name);
  if (tuning_.explored == topic) {
    for (const Plan& plan : plans) build(plan);
  }
  auto kernel = build(chosen);
  bool& has_run = tuning_.questions[topic].has_run;
  if constexpr (std::is_same_v<Plan, PlaneFusionPlan>) {
    has_run = true;  // the sweeps may run unfused, with no kernel to report
  } else {
    kernel->report_runs_to(has_run);
  }
  return kernel;
}

std::unique_ptr<Operation> GeneratedBackend::prepare(const PointwiseSpec& spec) {
  return prepare_map(spec, Contraction::kAllowed, kPointwiseThreads);
}

bool GeneratedBackend::gains_by_fusing(const StencilSpec& spec) {
  const std::vector<SharedStencilPlan> in_shared = plan_shared_stencil(spec, limits_);
  if ((in_shared.empty() || !in_shared.front().saves_passes) &&
      register_plans(spec, limits_).empty())
    return false;
  const std::string topic = topic_of("depth", spec);
  tuning_.questions[topic].has_run = true;
  return tuning_.choose(topic, {"all its steps in a pass", "fewer steps in a pass"}) == 0;
}

// Temporaries that fit in neither registers nor shared memory go through scratch memory.
std::unique_ptr<Operation> GeneratedBackend::prepare(const StencilSpec& spec) {
  const std::vector<RegisterStencilPlan> in_registers = register_plans(spec, limits_);
  const std::vector<SharedStencilPlan> in_shared = plan_shared_stencil(spec, limits_);
  const auto build = [&](const auto& plan) {
    return std::make_unique<MarchingStencilKernel>(
        *this, stencil_source(spec, plan),
        [this, plan, members = spec.map.members](const Launch& launch,
                                                 device::LaunchHeader& header) {
          return stencil_geometry(launch, members, plan, limits_, header);
        });
  };
  if (!in_registers.empty() && (in_shared.empty() || !in_shared.front().saves_passes)) {
    const char* const kind = in_registers.front().axes == kAllAxes ? "3D tiles" : "2D tiles";
    return build_chosen(topic_of(kind, spec), in_registers, build);
  }
  if (!in_shared.empty()) return build_chosen(topic_of("rings", spec), in_shared, build);
  // Blocks that are one warp wide have several rows, and so find most neighbours in the L1 cache.
  return make_unfused_stencil(*this, spec, [this](const PointwiseSpec& map) {
    return prepare_map(map, Contraction::kForbidden, device::kWarp);
  });
}

std::unique_ptr<Operation> GeneratedBackend::prepare_map(const PointwiseSpec& spec,
                                                         Contraction contraction,
                                                         Index most_threads_along_x) {
  return std::make_unique<Kernel>(
      *this, pointwise_source(spec, contraction),
      [=, this, members = spec.members, reduces = !spec.reductions.empty()](
          const Launch& launch, device::LaunchHeader& /*header*/) {
        return pointwise_geometry({launch.block, members, reduces}, limits_, most_threads_along_x);
      },
      spec.reductions.size());
}

bool GeneratedBackend::can_fuse(const SweepSpec& spec) const {
  return plan_sweep(spec, limits_).has_value();
}

SweepPlan GeneratedBackend::default_plan(const SweepSpec& spec) {
  SweepPlan plan = plan_sweep(spec, limits_).value();
  plan.rows = static_cast<RowLayout>(tuning_.choose(kRowsTopic, {"padded", "skewed", "unpadded"}));
  return plan;
}

std::unique_ptr<Operation> GeneratedBackend::prepare_fused(const SweepSpec& spec) {
  const SweepPlan first = default_plan(spec);
  const std::string topic = spec.reduce_ops().empty() ? topic_of(spec, first) : "sweeps with sums";
  return build_chosen(topic, alternatives_to(first, spec, limits_), [&](const SweepPlan& plan) {
    const std::shared_ptr<std::byte> twiddles =
        upload(twiddle_table(plan, spec.basis, spec.arithmetic));
    return std::make_unique<Kernel>(
        *this, sweep_source(spec, plan),
        [plan, twiddles, precision = spec.arithmetic, members = spec.members,
         reduces = !spec.reduce_ops().empty()](const Launch& launch, device::LaunchHeader& header) {
          header.twiddles = twiddles.get();
          return sweep_geometry({launch.block, members, reduces}, plan, precision);
        },
        spec.reduce_ops().size());
  });
}

std::unique_ptr<PlaneFusedSweeps> GeneratedBackend::prepare_plane_fusion(
    std::span<const SweepSpec> sweeps, const Index3& count) {
  if (sweeps.front().members > 1 || std::ranges::any_of(sweeps, &SweepSpec::repeats))
    return nullptr;
  std::vector<SweepPlan> sweep_plans;
  std::string axes;
  for (const SweepSpec& sweep : sweeps) {
    sweep_plans.push_back(default_plan(sweep));
    axes += "xy"[sweep.axis];
  }
  const std::string topic = fmt::format("relay along {} over {}, {}", axes, fmt::join(count, "x"),
                                        type_name(sweeps.front().arithmetic));
  const std::vector<PlaneFusionPlan> plans = plan_plane_fusion(sweeps, sweep_plans, count, limits_);
  return build_chosen(topic, plans, [&](const PlaneFusionPlan& plan) {
    return PlaneFusionKernel::make(*this, sweeps, plan, count[2]);
  });
}

}  // namespace quench::cuda

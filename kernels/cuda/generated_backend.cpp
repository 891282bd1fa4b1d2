#include "kernels/cuda/generated_backend.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <limits>

#include "kernels/cuda/kernel.hpp"
#include "kernels/cuda/plan/twiddle_tables.hpp"
#include "kernels/unfused_stencil.hpp"

namespace quench::cuda {
namespace {

constexpr const char* kShallower = "fewer steps in a pass";

std::string magnitude(Index count) {
  return fmt::format("2^{}", std::bit_width(static_cast<std::uint64_t>(count | 1)) - 1);
}

std::string topic_of(const SweepSpec& spec, const SweepShape& shape) {
  return fmt::format("{} {} transforms of {} along {}, {} carried, {} lines",
                     std::ranges::count_if(spec.steps, &SweepSpec::Step::is_transform),
                     spec.basis == Basis::kSine ? "sine" : "Fourier", fmt::join(shape.radices, "x"),
                     "xyz"[spec.axis], shape.carried, magnitude(spec.lines)) +
         ", " + type_name(spec.arithmetic);
}

std::string topic_of(const char* kind, const StencilSpec& spec) {
  const StencilLayers layers(spec);
  return fmt::format("{} of reach {}, {} sources, {} interims, {} outputs, {}", kind,
                     layers.reach(), layers.margins.size(), spec.temporaries.size(),
                     spec.map.outputs.size(), type_name(spec.map.arithmetic));
}

template <class Plan>
std::vector<std::string> names_of(const std::vector<Plan>& plans) {
  std::vector<std::string> names(plans.size());
  std::ranges::transform(plans, names.begin(), &Plan::name);
  return names;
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
  const Plan& chosen = plans[tuning_.choose(topic, names_of(plans))];
  if (tuning_.explored == topic) {
    for (const Plan& plan : plans) build(plan);
  }
  auto kernel = build(chosen);
  bool& has_run = tuning_.questions[topic].has_run;
  if constexpr (std::is_same_v<Plan, RelayPlan>) {
    has_run = true;  // its legs may run without it
  } else {
    kernel->report_runs_to(has_run);
  }
  return kernel;
}

std::unique_ptr<Operation> GeneratedBackend::prepare(const PointwiseSpec& spec) {
  return prepare_map(spec, Contraction::kAllowed, kPointwiseThreads);
}

bool GeneratedBackend::can_tile(const StencilSpec& spec) {
  const std::vector<SharedStencilPlan> rings = plan_rings(spec, limits_);
  if ((rings.empty() || !rings.front().saves_passes) && plan_tiles(spec, limits_).empty())
    return false;
  const std::string topic = topic_of("depth", spec);
  tuning_.questions[topic].has_run = true;
  return tuning_.choose(topic, {"all its steps in a pass", kShallower}) == 0;
}

// Interims that fit in neither registers nor shared memory pass through scratch memory.
std::unique_ptr<Operation> GeneratedBackend::prepare(const StencilSpec& spec) {
  const std::vector<RegisterStencilPlan> tiles = plan_tiles(spec, limits_);
  const std::vector<SharedStencilPlan> rings = plan_rings(spec, limits_);
  if (!tiles.empty() && (rings.empty() || !rings.front().saves_passes)) {
    return build_chosen(topic_of(tiles.front().axes == kAllAxes ? "3D tiles" : "2D tiles", spec),
                        tiles, [&](const RegisterStencilPlan& plan) {
                          return std::make_unique<MarchingKernel>(
                              *this, tile_source(spec, plan),
                              [this, plan](const Launch& launch, device::LaunchHeader& header) {
                                return tile_geometry(launch, plan, limits_, header);
                              });
                        });
  }
  if (!rings.empty()) {
    return build_chosen(topic_of("rings", spec), rings, [&](const SharedStencilPlan& plan) {
      return std::make_unique<MarchingKernel>(
          *this, ring_source(spec, plan),
          [this, plan](const Launch& launch, device::LaunchHeader& header) {
            return ring_geometry(launch, plan, limits_, header);
          });
    });
  }
  // Blocks of several rows find most of their neighbours in the nearest cache.
  return make_unfused_stencil(*this, spec, [this](const PointwiseSpec& map) {
    return prepare_map(map, Contraction::kForbidden, device::kWarp);
  });
}

std::unique_ptr<Operation> GeneratedBackend::prepare_map(const PointwiseSpec& spec,
                                                         Contraction contraction,
                                                         Index most_threads_along_x) {
  // A reduction pays once a block, so it takes only enough blocks to keep the card evenly busy.
  constexpr Index kReducingBlocksPerMultiprocessor = 32;
  const Index most_blocks = spec.reductions.empty()
                                ? std::numeric_limits<int>::max()
                                : kReducingBlocksPerMultiprocessor * limits_.multiprocessors;
  return std::make_unique<Kernel>(
      *this, pointwise_source(spec, contraction),
      [=](const Launch& launch, device::LaunchHeader& /*header*/) {
        return pointwise_geometry(launch.block, most_blocks, most_threads_along_x);
      },
      spec.reductions.size());
}

bool GeneratedBackend::can_fuse(const SweepSpec& spec) const {
  return choose_shape(spec, limits_).has_value();
}

SweepShape GeneratedBackend::usual_shape(const SweepSpec& spec) {
  SweepShape shape = choose_shape(spec, limits_).value();
  shape.rows = static_cast<Rows>(tuning_.choose(kRowsTopic, {"padded", "skewed", "unpadded"}));
  return shape;
}

std::unique_ptr<Operation> GeneratedBackend::prepare_fused(const SweepSpec& spec) {
  const SweepShape usual = usual_shape(spec);
  const std::string topic = spec.folds().empty() ? topic_of(spec, usual) : "sweeps with sums";
  return build_chosen(topic, alternatives_to(usual, spec, limits_), [&](const SweepShape& shape) {
    const std::shared_ptr<std::byte> twiddles =
        upload(twiddle_table(shape, spec.basis, spec.arithmetic));
    return std::make_unique<Kernel>(
        *this, sweep_source(spec, shape),
        [shape, twiddles, precision = spec.arithmetic](const Launch& launch,
                                                       device::LaunchHeader& header) {
          header.twiddles = twiddles.get();
          return sweep_geometry(launch.block, shape, precision);
        },
        spec.folds().size());
  });
}

std::unique_ptr<PlaneFusedSweeps> GeneratedBackend::prepare_plane_fusion(
    std::span<const SweepSpec> legs, const Index3& count) {
  std::vector<SweepShape> shapes;
  std::string axes;
  for (const SweepSpec& leg : legs) {
    shapes.push_back(usual_shape(leg));
    axes += "xy"[leg.axis];
  }
  const std::string topic = fmt::format("relay along {} over {}, {}", axes, fmt::join(count, "x"),
                                        type_name(legs.front().arithmetic));
  return build_chosen(topic, plan_relays(legs, shapes, count, limits_), [&](const RelayPlan& plan) {
    return RelayKernel::make(*this, legs, plan, count[2]);
  });
}

}  // namespace quench::cuda

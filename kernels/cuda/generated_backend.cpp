#include "kernels/cuda/generated_backend.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>
#include <stdexcept>

#include "kernels/cuda/kernel_source.hpp"
#include "kernels/cuda/twiddle_tables.hpp"
#include "kernels/staged_stencil.hpp"

namespace quench::cuda {
namespace {

Geometry pointwise_geometry(const Block& block, Index most_blocks, Index most_threads_along_x) {
  constexpr Index kMaxBlocksAlongAxis = 65535;
  constexpr Index kMaxThreadsAlongZ = 64;
  const auto covering = [](Index points, Index most) {
    return std::min(static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(points))), most);
  };
  Index3 threads{};
  threads[0] =
      covering(block.count[0], block.count[1] > 1 ? most_threads_along_x : kPointwiseThreads);
  const Index rows = kPointwiseThreads / threads[0];
  threads[2] = std::min(rows / covering(block.count[1], rows), kMaxThreadsAlongZ);
  threads[1] = rows / threads[2];

  Geometry geometry;
  for (int axis = 0; axis < kAxes; ++axis) {
    const Index blocks =
        std::min({ceil_div(block.count[axis], threads[axis]), most_blocks, kMaxBlocksAlongAxis});
    geometry.threads[axis] = static_cast<unsigned>(threads[axis]);
    geometry.blocks[axis] = static_cast<unsigned>(blocks);
    most_blocks /= blocks;
  }
  return geometry;
}

Geometry sweep_geometry(const Block& block, const SweepShape& shape, Precision precision) {
  const Index lines = block.points() / shape.length();
  if (lines > std::numeric_limits<int>::max())
    throw std::length_error("too many lines for one sweep");
  return {{static_cast<unsigned>(ceil_div(lines, shape.lines)), 1, 1},
          {static_cast<unsigned>(shape.block_threads()), 1, 1},
          static_cast<unsigned>(shape.shared_bytes(precision))};
}

// Tiles start on a pair.
Index columns_of(const Launch& launch, Index width) {
  return ceil_div(launch.block.count[0] + (launch.readable.first[0] & 1), width);
}

Geometry tile_geometry(const Launch& launch, const TilePlan& plan, const DeviceLimits& limits) {
  constexpr Index kMostPointsInPlane = Index{1} << 30;  // offsets within one are 32-bit
  const Index3& count = launch.block.count;
  if (launch.readable.points() / launch.readable.count[plan.march_axis] > kMostPointsInPlane) {
    throw std::length_error("too many points in a plane for one stencil");
  }
  const Index columns = columns_of(launch, plan.core_width());
  const Index rows = ceil_div(count[plan.row_axis()], plan.core_height());
  const Index planes = planes_per_block(columns * rows, count[plan.march_axis], 2 * plan.reach,
                                        Index{limits.multiprocessors} * plan.blocks);
  return {{static_cast<unsigned>(columns * rows),
           static_cast<unsigned>(ceil_div(count[plan.march_axis], planes)), 1},
          {static_cast<unsigned>(plan.warps * device::kWarp), 1, 1},
          static_cast<unsigned>(plan.shared_bytes()),
          static_cast<int>(planes)};
}

Geometry ring_geometry(const Launch& launch, const RingPlan& plan, const DeviceLimits& limits) {
  const Block& block = launch.block;
  const Index tiles = columns_of(launch, plan.width) * ceil_div(block.count[1], plan.height);
  const Index planes = planes_per_block(tiles, block.count[2], plan.warm_up + plan.ahead,
                                        Index{limits.multiprocessors} * plan.blocks);
  return {
      {static_cast<unsigned>(tiles), static_cast<unsigned>(ceil_div(block.count[2], planes)), 1},
      {static_cast<unsigned>(plan.threads), 1, 1},
      static_cast<unsigned>(plan.shared_bytes),
      static_cast<int>(planes)};
}

class Kernel : public Operation {
 public:
  using Layout = std::function<Geometry(const Launch&)>;

  Kernel(GeneratedBackend& backend, Module& module, FormulaPrinter printer, Layout layout,
         std::size_t total_count, Buffer twiddles = {})
      : backend_(backend),
        module_(module),
        printer_(std::move(printer)),
        layout_(std::move(layout)),
        total_count_(static_cast<Index>(total_count)),
        twiddles_(std::move(twiddles)) {
    if (total_count > kMaxReductions) throw std::length_error("too many reductions in one kernel");
    if (total_count > 0) totals_ = backend.allocate_host(total_count_ * Index{sizeof(double)});
    for (const auto& table : printer_.tables()) tables_.push_back(backend.upload(table));
  }

  void run(const Launch& launch) override {
    const Geometry geometry = layout_(launch);
    device::LaunchHeader header{};
    header.twiddles = twiddles_.get();
    header.planes = geometry.planes;
    if (total_count_ > 0) {
      header.blocks =
          static_cast<int>(geometry.blocks[0] * geometry.blocks[1] * geometry.blocks[2]);
      header.partials = partials(header.blocks);
      header.totals = reinterpret_cast<double*>(totals_.get());
    }
    const void* const arguments = printer_.pack(header, launch, tables_);
    module_.launch(Module::Entry::kRun, geometry, arguments);
    if (total_count_ > 0) {
      module_.launch(Module::Entry::kFinish,
                     {{static_cast<unsigned>(total_count_), 1, 1}, {device::kFinishThreads, 1, 1}},
                     arguments);
    }
  }

  std::vector<double> totals() override {
    backend_.wait();
    const auto* const first = reinterpret_cast<const double*>(totals_.get());
    return {first, first + total_count_};
  }

 private:
  double* partials(Index blocks) {
    if (blocks > partial_blocks_) {
      partials_ = backend_.allocate(blocks * total_count_ * Index{sizeof(double)});
      partial_blocks_ = blocks;
    }
    return reinterpret_cast<double*>(partials_.get());
  }

  GeneratedBackend& backend_;
  Module& module_;
  FormulaPrinter printer_;
  Layout layout_;
  Index total_count_;
  Buffer twiddles_;
  std::vector<std::shared_ptr<std::byte>> tables_;
  Buffer totals_;
  Buffer partials_;
  Index partial_blocks_ = 0;
};

class TiledKernel final : public Kernel {
 public:
  using Kernel::Kernel;
  [[nodiscard]] bool can_wrap() const override { return true; }
};

}  // namespace

void GeneratedBackend::synchronize() {
  for (Module* module : compiling_) module->load();
  compiling_.clear();
  wait();
}

Module& GeneratedBackend::module_for(const std::string& source, Index shared_bytes) {
  std::unique_ptr<Module>& module = modules_[source];
  if (!module) {
    module = compile(source, shared_bytes);
    compiling_.push_back(module.get());
  }
  return *module;
}

std::shared_ptr<std::byte> GeneratedBackend::upload(
    const std::shared_ptr<const formula::LookupTable>& table) {
  std::shared_ptr<std::byte> memory = uploads_[table.get()].lock();
  if (memory) return memory;
  const std::span<const std::byte> bytes = std::as_bytes(std::span(table->values));
  memory = allocate(std::ssize(bytes));
  copy(memory.get(), bytes.data(), std::ssize(bytes));
  wait();
  uploads_[table.get()] = memory;
  return memory;
}

std::unique_ptr<Operation> GeneratedBackend::prepare(const PointwiseSpec& spec) {
  return prepare_map(spec, Contraction::kAllowed, kPointwiseThreads);
}

bool GeneratedBackend::can_tile(const StencilSpec& spec) const {
  const std::optional<RingPlan> rings = plan_rings(spec, limits_);
  return (rings && rings->saves_passes) || plan_tiles(spec, limits_).has_value();
}

// Interims that fit in neither registers nor shared memory pass through scratch memory.
std::unique_ptr<Operation> GeneratedBackend::prepare(const StencilSpec& spec) {
  const auto kernel = [this](KernelSource source, Index shared_bytes, Kernel::Layout layout) {
    return std::make_unique<TiledKernel>(*this, module_for(source.text, shared_bytes),
                                         std::move(source.printer), std::move(layout), 0);
  };
  const std::optional<TilePlan> tiles = plan_tiles(spec, limits_);
  const std::optional<RingPlan> rings = plan_rings(spec, limits_);
  if (tiles && !(rings && rings->saves_passes)) {
    return kernel(
        tile_source(spec, *tiles), tiles->shared_bytes(),
        [this, tiles](const Launch& launch) { return tile_geometry(launch, *tiles, limits_); });
  }
  if (rings) {
    return kernel(
        ring_source(spec, *rings), rings->shared_bytes,
        [this, rings](const Launch& launch) { return ring_geometry(launch, *rings, limits_); });
  }
  // Blocks of several rows find most of their neighbours in the nearest cache.
  return make_staged_stencil(*this, spec, [this](const PointwiseSpec& map) {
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
  KernelSource source = pointwise_source(spec, contraction);
  return std::make_unique<Kernel>(
      *this, module_for(source.text, 0), std::move(source.printer),
      [=](const Launch& launch) {
        return pointwise_geometry(launch.block, most_blocks, most_threads_along_x);
      },
      spec.reductions.size());
}

std::unique_ptr<Operation> GeneratedBackend::prepare(const SweepSpec& spec,
                                                     const SweepShape& shape) {
  KernelSource source = sweep_source(spec, shape);
  Module& module = module_for(source.text, shape.shared_bytes(spec.arithmetic));
  const std::vector<std::byte> table = twiddle_table(shape, spec.basis, spec.arithmetic);
  Buffer twiddles = allocate(std::ssize(table));
  copy(twiddles.get(), table.data(), std::ssize(table));
  wait();
  return std::make_unique<Kernel>(
      *this, module, std::move(source.printer),
      [shape, precision = spec.arithmetic](const Launch& launch) {
        return sweep_geometry(launch.block, shape, precision);
      },
      spec.folds().size(), std::move(twiddles));
}

bool GeneratedBackend::can_fuse(const SweepSpec& spec) const {
  return choose_shape(spec, limits_).has_value();
}

std::unique_ptr<Operation> GeneratedBackend::prepare_fused(const SweepSpec& spec) {
  return prepare(spec, choose_shape(spec, limits_).value());
}

}  // namespace quench::cuda

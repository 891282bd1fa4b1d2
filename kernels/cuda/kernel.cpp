#include "kernels/cuda/kernel.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <stdexcept>

#include "kernels/cuda/plan/twiddle_tables.hpp"

namespace quench::cuda {

static_assert(PlaneFusedSweeps::kMostSweeps == device::kMostFusedSweeps);

Kernel::Kernel(GeneratedBackend& backend, KernelSource source, Layout layout,
               std::size_t reduction_count)
    : backend_(backend),
      module_(backend.module_for(source.module)),
      printer_(std::move(source.printer)),
      layout_(std::move(layout)),
      reduction_count_(static_cast<Index>(reduction_count)),
      tables_(backend.tables_of(printer_)) {
  if (reduction_count > kMaxReductions)
    throw std::length_error("too many reductions in one kernel");
  if (reduction_count == 0) return;
  const Index bytes = printer_.members() * reduction_count_ * Index{sizeof(double)};
  host_results_ = backend.allocate_host(bytes);
  device_results_ = backend.allocate(bytes);
}

void Kernel::run(const Launch& launch) {
  constexpr Index kMostLaunchBoundPoints = Index{1} << 19;
  if (has_run_ != nullptr) *has_run_ = true;
  device::LaunchHeader header{};
  Geometry geometry = layout_(launch, header);
  const Index members = printer_.members();
  geometry.launch_bound =
      launch.block.points() * members * launch.repetitions <= kMostLaunchBoundPoints;
  if (reduction_count_ > 0) {
    header.blocks =
        static_cast<int>(geometry.blocks[0] / members * geometry.blocks[1] * geometry.blocks[2]);
    if (header.blocks > partial_blocks_) {
      partials_ =
          backend_.allocate(members * header.blocks * reduction_count_ * Index{sizeof(double)});
      partial_blocks_ = header.blocks;
    }
    header.partials = reinterpret_cast<double*>(partials_.get());
    header.host_results = reinterpret_cast<double*>(host_results_.get());
    header.device_results = reinterpret_cast<double*>(device_results_.get());
  }
  // Only the members of a marching stencil can be too many for one launch.
  std::span<const std::byte> arguments;
  for (Index first = 0, all = geometry.blocks[2]; first < all; first += kMaxBlocksAlongAxis) {
    geometry.blocks[2] = static_cast<unsigned>(std::min(all - first, kMaxBlocksAlongAxis));
    arguments = std::as_bytes(printer_.pack(header, launch, tables_, first));
    module_.launch(Module::Entry::kRun, geometry, arguments);
  }
  if (reduction_count_ > 0) {
    Geometry finish = finish_geometry(reduction_count_, members, header.blocks);
    finish.launch_bound = geometry.launch_bound;
    module_.launch(Module::Entry::kFinish, finish, arguments);
  }
}

std::vector<double> Kernel::results() {
  backend_.wait();
  const auto* const first = reinterpret_cast<const double*>(host_results_.get());
  return {first, first + printer_.members() * reduction_count_};
}

View Kernel::result_on_device(std::size_t which) {
  return result_view(device_results_.get(), reduction_count_, which, printer_.members());
}

std::unique_ptr<PlaneFusionKernel> PlaneFusionKernel::make(GeneratedBackend& backend,
                                                           std::span<const SweepSpec> specs,
                                                           const PlaneFusionPlan& plan,
                                                           Index planes) {
  constexpr std::size_t kMostArgumentBytes = 4096;
  if (plan.sweeps.empty() || plan.blocks_in_launch(planes) > std::numeric_limits<int>::max())
    return nullptr;
  PlaneFusionSource source = plane_fusion_source(specs, plan);
  std::size_t bytes = sizeof(device::PlaneFusionHeader);
  for (const FormulaPrinter& printer : source.printers) bytes += printer.argument_bytes();
  if (bytes > kMostArgumentBytes) return nullptr;
  return std::make_unique<PlaneFusionKernel>(backend, specs, plan, planes, std::move(source));
}

PlaneFusionKernel::PlaneFusionKernel(GeneratedBackend& backend, std::span<const SweepSpec> specs,
                                     const PlaneFusionPlan& plan, Index planes,
                                     PlaneFusionSource source)
    : module_(backend.module_for(source.module)),
      finished_(backend.upload(std::vector<std::byte>(planes * sizeof(unsigned)))),
      tickets_(backend.upload(std::vector<std::byte>(sizeof(unsigned)))),
      header_{reinterpret_cast<unsigned*>(finished_.get()),
              reinterpret_cast<unsigned*>(tickets_.get()),
              static_cast<int>(planes),
              0,
              {}},
      geometry_{{static_cast<unsigned>(plan.blocks_in_launch(planes)), 1, 1},
                {static_cast<unsigned>(plan.threads), 1, 1},
                static_cast<unsigned>(plan.shared_bytes),
                true},
      packed_(sizeof header_ / sizeof(std::uint64_t)) {
  unsigned awaited = 0;
  for (std::size_t i = 0; i < specs.size(); ++i) {
    const auto& [sweep_plan, stage, blocks] = plan.sweeps[i];
    const bool signals = stage < plan.sweeps.back().stage;
    if (i > 0 && stage > plan.sweeps[i - 1].stage) awaited = signals_in_plane_;
    const auto instance = std::ranges::count(std::span(source.bodies).first(i), source.bodies[i]);
    header_.sweeps[i] = {header_.blocks_in_round,    stage * plan.lag, awaited, source.bodies[i],
                         static_cast<int>(instance), stage > 0,        signals};
    header_.blocks_in_round += blocks;
    signals_in_plane_ += signals ? blocks : 0;
    sweeps_.push_back(
        {source.printers[i],
         backend.upload(twiddle_table(sweep_plan, specs[i].basis, specs[i].arithmetic)),
         backend.tables_of(source.printers[i]), 0});
  }
  for (int body = 0; body < std::ssize(specs); ++body) {
    for (std::size_t i = 0; i < specs.size(); ++i) {
      if (source.bodies[i] != body) continue;
      sweeps_[i].first_word = packed_.size();
      packed_.resize(packed_.size() + sweeps_[i].printer.argument_bytes() / sizeof(std::uint64_t));
    }
  }
}

void PlaneFusionKernel::run(std::span<const Launch> launches) {
  std::memcpy(packed_.data(), &header_, sizeof header_);
  for (std::size_t i = 0; i < sweeps_.size(); ++i) {
    Sweep& sweep = sweeps_[i];
    device::LaunchHeader header{};
    header.twiddles = sweep.twiddles.get();
    std::ranges::copy(sweep.printer.pack(header, launches[i], sweep.tables),
                      &packed_[sweep.first_word]);
    header_.sweeps[i].awaited += signals_in_plane_;  // the counters are never reset
  }
  module_.launch(Module::Entry::kRun, geometry_, std::as_bytes(std::span(packed_)));
}

}  // namespace quench::cuda

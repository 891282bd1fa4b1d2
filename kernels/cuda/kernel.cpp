#include "kernels/cuda/kernel.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <stdexcept>

#include "kernels/cuda/plan/twiddle_tables.hpp"

namespace quench::cuda {

static_assert(PlaneFusedSweeps::kMostSweeps == device::kMostLegs);

Kernel::Kernel(GeneratedBackend& backend, KernelSource source, Layout layout,
               std::size_t total_count)
    : backend_(backend),
      module_(backend.module_for(source.module)),
      printer_(std::move(source.printer)),
      layout_(std::move(layout)),
      total_count_(static_cast<Index>(total_count)),
      tables_(backend.tables_of(printer_)) {
  if (total_count > kMaxReductions) throw std::length_error("too many reductions in one kernel");
  if (total_count == 0) return;
  totals_ = backend.allocate_host(total_count_ * Index{sizeof(double)});
  device_results_ = backend.allocate(total_count_ * Index{sizeof(double)});
}

void Kernel::run(const Launch& launch) {
  constexpr Index kMostBriefPoints = Index{1} << 19;
  if (has_run_ != nullptr) *has_run_ = true;
  device::LaunchHeader header{};
  Geometry geometry = layout_(launch, header);
  geometry.is_brief = launch.block.points() <= kMostBriefPoints;
  if (total_count_ > 0) {
    header.blocks = static_cast<int>(geometry.blocks[0] * geometry.blocks[1] * geometry.blocks[2]);
    header.partials = partials(header.blocks);
    header.totals = reinterpret_cast<double*>(totals_.get());
    header.device_results = reinterpret_cast<double*>(device_results_.get());
  }
  const auto arguments = std::as_bytes(printer_.pack(header, launch, tables_));
  module_.launch(Module::Entry::kRun, geometry, arguments);
  if (total_count_ > 0) {
    module_.launch(Module::Entry::kFinish,
                   {.blocks = {static_cast<unsigned>(total_count_), 1, 1},
                    .threads = {device::kFinishThreads, 1, 1},
                    .is_brief = geometry.is_brief},
                   arguments);
  }
}

std::vector<double> Kernel::results() {
  backend_.wait();
  const auto* const first = reinterpret_cast<const double*>(totals_.get());
  return {first, first + total_count_};
}

View Kernel::result_on_device(std::size_t reduction) {
  return result_view(device_results_.get(), total_count_, reduction);
}

double* Kernel::partials(Index blocks) {
  if (blocks > partial_blocks_) {
    partials_ = backend_.allocate(blocks * total_count_ * Index{sizeof(double)});
    partial_blocks_ = blocks;
  }
  return reinterpret_cast<double*>(partials_.get());
}

std::unique_ptr<RelayKernel> RelayKernel::make(GeneratedBackend& backend,
                                               std::span<const SweepSpec> specs,
                                               const RelayPlan& plan, Index planes) {
  constexpr std::size_t kMostArgumentBytes = 4096;
  if (plan.legs.empty() || plan.blocks_in_launch(planes) > std::numeric_limits<int>::max())
    return nullptr;
  RelaySource source = relay_source(specs, plan);
  std::size_t bytes = sizeof(device::RelayHeader);
  for (const FormulaPrinter& printer : source.printers) bytes += printer.argument_bytes();
  if (bytes > kMostArgumentBytes) return nullptr;
  return std::make_unique<RelayKernel>(backend, specs, plan, planes, std::move(source));
}

RelayKernel::RelayKernel(GeneratedBackend& backend, std::span<const SweepSpec> specs,
                         const RelayPlan& plan, Index planes, RelaySource source)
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
    const auto& [shape, stage, blocks] = plan.legs[i];
    const bool signals = stage < plan.legs.back().stage;
    if (i > 0 && stage > plan.legs[i - 1].stage) awaited = signals_in_plane_;
    const auto twin = std::ranges::count(std::span(source.bodies).first(i), source.bodies[i]);
    header_.legs[i] = {header_.blocks_in_round, stage * plan.lag, awaited, source.bodies[i],
                       static_cast<int>(twin),  stage > 0,        signals};
    header_.blocks_in_round += blocks;
    signals_in_plane_ += signals ? blocks : 0;
    legs_.push_back({source.printers[i],
                     backend.upload(twiddle_table(shape, specs[i].basis, specs[i].arithmetic)),
                     backend.tables_of(source.printers[i]), 0});
  }
  for (int body = 0; body < std::ssize(specs); ++body) {
    for (std::size_t i = 0; i < specs.size(); ++i) {
      if (source.bodies[i] != body) continue;
      legs_[i].first_word = packed_.size();
      packed_.resize(packed_.size() + legs_[i].printer.argument_bytes() / sizeof(std::uint64_t));
    }
  }
}

void RelayKernel::run(std::span<const Launch> launches) {
  std::memcpy(packed_.data(), &header_, sizeof header_);
  for (std::size_t i = 0; i < legs_.size(); ++i) {
    Leg& leg = legs_[i];
    device::LaunchHeader header{};
    header.twiddles = leg.twiddles.get();
    std::ranges::copy(leg.printer.pack(header, launches[i], leg.tables), &packed_[leg.first_word]);
    header_.legs[i].awaited += signals_in_plane_;  // the counters are never reset
  }
  module_.launch(Module::Entry::kRun, geometry_, std::as_bytes(std::span(packed_)));
}

}  // namespace quench::cuda

#include "kernels/cpu/backend.hpp"

#include <fmt/format.h>
#include <omp.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "kernels/cpu/operations.hpp"
#include "kernels/cpu/tasks.hpp"

namespace quench::cpu {
namespace {

// Pages are first touched by the threads that use them, which places them on the right socket.
Buffer map_pages(Index bytes) {
  // A load can falsely wait for a store at the same offset in another huge page, so successive
  // arrays start at staggered offsets.
  constexpr Index kStaggerBytes = Index{69} * 64;
  constexpr unsigned kStaggers = 16;
  static std::atomic<unsigned> count;
  const Index skipped = count++ % kStaggers * kStaggerBytes;
  const std::size_t size = skipped + std::max(bytes, Index{1});
  void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) {
    throw std::system_error(errno, std::generic_category(),
                            fmt::format("allocating {} bytes", bytes));
  }
  // Ask for huge pages, because a sweep across planes touches a new small page with every element.
  // The request is only a hint, so its failure does not matter.
  madvise(data, size, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(data) + skipped,
          [data, size](std::byte*) { munmap(data, size); }};
}

void copy_rows(const View& to, const View& from, const Index3& count) {
  constexpr Index kPieceBytes = Index{1} << 18;
  const Index row_bytes = count[0] * to.element_bytes;
  const Index rows = count[1] * count[2];
  const Index pieces = ceil_div(row_bytes, kPieceBytes);
  run_tasks(rows * pieces, rows * row_bytes / 64, [&](Index begin, Index end) {
    for (Index task = begin; task < end; ++task) {
      const Index3 row{0, task / pieces % count[1], task / pieces / count[1]};
      const Index offset = task % pieces * kPieceBytes;
      std::memcpy(to.at(row) + offset, from.at(row) + offset,
                  std::min(kPieceBytes, row_bytes - offset));
    }
  });
}

class PlainCopy final : public Operation {
 public:
  void run(const Launch& launch) override {
    copy_rows(launch.arrays[0], launch.arrays[1], launch.block.count);
  }
};

class CpuBackend final : public Backend {
 public:
  using Backend::Backend;

  [[nodiscard]] bool is_gpu() const override { return false; }

  [[nodiscard]] std::string description() const override {
    const int threads = omp_get_max_threads();
    return fmt::format("CPU, {} thread{}", threads, threads == 1 ? "" : "s");
  }

  [[nodiscard]] Index available_bytes() const override { return available_host_bytes(); }
  Buffer allocate_host(Index bytes) override { return map_pages(bytes); }

  void copy_box(const View& to, const View& from, const Index3& count,
                StreamId /*stream*/) override {
    copy_rows(to, from, count);
  }

  void synchronize() override {}

  using Backend::prepare;
  std::unique_ptr<Operation> prepare(const PointwiseSpec& spec) override {
    return make_pointwise(spec);
  }
  std::unique_ptr<Operation> prepare(const StencilSpec& spec) override {
    return make_stencil(*this, spec);
  }
  [[nodiscard]] bool gains_by_fusing(const StencilSpec& spec) override {
    return gains_by_marching(spec);
  }
  std::unique_ptr<PlaneFusedSweeps> prepare_plane_fusion(std::span<const SweepSpec> sweeps,
                                                         const Index3& count) override {
    if (sweeps.front().members > 1) return nullptr;
    return make_plane_fusion(sweeps, count);
  }
  std::unique_ptr<Fft> prepare(const FftSpec& spec) override { return make_fft(spec); }
  std::unique_ptr<Operation> prepare_copy(const ArrayType& to, const ArrayType& from) override {
    if (to.complex == from.complex && to.precision == from.precision) {
      return std::make_unique<PlainCopy>();
    }
    return Backend::prepare_copy(to, from);
  }

 private:
  Buffer allocate_uncounted(Index bytes) override { return map_pages(bytes); }
  [[nodiscard]] bool can_fuse(const SweepSpec& /*spec*/) const override { return true; }
  [[nodiscard]] Index fused_working_bytes(const SweepSpec& spec) const override {
    return sweep_working_bytes(spec);
  }
  std::unique_ptr<Operation> prepare_fused(const SweepSpec& spec) override {
    return make_sweep(spec);
  }
};

// The tightest memory limit of this process's control group and its ancestors, or `least` if that
// is smaller.
Index control_group_limit(Index least) {
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_unified = line.starts_with("0::");  // cgroup v2 rather than v1
    if (!is_unified && line.find(":memory:") == std::string::npos) continue;
    const std::filesystem::path root = is_unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/memory";
    const char* const name = is_unified ? "memory.max" : "memory.limit_in_bytes";
    for (std::filesystem::path group = line.substr(line.find(":/") + 1);;
         group = group.parent_path()) {
      std::ifstream file(root / group.relative_path() / name);
      if (Index limit = 0; file >> limit) least = std::min(least, limit);
      if (!group.has_relative_path()) break;
    }
  }
  return least;
}

}  // namespace

std::unique_ptr<Backend> make_backend(FftChoice fft) { return std::make_unique<CpuBackend>(fft); }

Index cache_bytes_for_core(Index shared_bytes) {
  constexpr Index kSmallestUseful = Index{1} << 20;
  static const Index own = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return own >= kSmallestUseful ? own : shared_bytes;
}

Index available_host_bytes() {
  Index bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::ifstream meminfo("/proc/meminfo");
  for (std::string word; meminfo >> word;) {
    if (Index kib = 0; word == "MemAvailable:" && meminfo >> kib) bytes = kib * 1024;
  }
  return control_group_limit(bytes);
}

}  // namespace quench::cpu

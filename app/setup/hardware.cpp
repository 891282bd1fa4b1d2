#include "app/setup/hardware.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <omp.h>
#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <system_error>

#include "app/setup/tuning_file.hpp"
#include "io/file/json.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/cuda/generated_backend.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/comm/mpi_session.hpp"

namespace quench::app {
namespace {

cpu_set_t cores_of(pid_t process) {
  cpu_set_t cores;
  if (sched_getaffinity(process, sizeof cores, &cores) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot list the usable cores");
  }
  return cores;
}

// Ranks that may run on the same cores divide them, unless the user has set the number of threads.
std::optional<Warning> share_cores(const Communicator& node) {
  const cpu_set_t mine = cores_of(0);
  const int sharers = node.count_matching({reinterpret_cast<const char*>(&mine), sizeof mine});
  if (std::getenv("OMP_NUM_THREADS") != nullptr) return std::nullopt;
  // With OMP_PROC_BIND, OpenMP has already narrowed this thread's cores to its first place.
  if (omp_get_proc_bind() != omp_proc_bind_false) return std::nullopt;
  omp_set_num_threads(std::max(CPU_COUNT(&mine) / sharers, 1));

  if (std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr) return std::nullopt;
  const cpu_set_t launchers = cores_of(getppid());
  const int busy = omp_get_max_threads() * node.size();
  if (2 * busy > CPU_COUNT(&launchers)) return std::nullopt;
  return Warning{"idle cores",
                 fmt::format("mpirun has bound the ranks to {} of this node's {} cores; add "
                             "--bind-to none, or start more ranks, to use them all",
                             busy, CPU_COUNT(&launchers))};
}

// Collective. Explains why a job runs on CPUs although some rank has a GPU, or a driver for one.
std::optional<Warning> unused_gpus(const Communicator& ranks, const cuda::Survey& survey) {
  const bool any_has_gpu =
      ranks.allreduce(static_cast<double>(survey.gpus.size()), ReduceOp::kMax) > 0;
  const bool is_to_blame = survey.gpus.empty() && (survey.is_broken || any_has_gpu);
  const std::string cause = std::ranges::max(
      ranks.gather(is_to_blame ? MpiSession::node_name() + ": " + survey.why_none : ""));
  if (cause.empty()) return std::nullopt;
  return Warning{"unused GPUs",
                 fmt::format("no GPU can be used on {}. The job runs on CPUs, which is far slower; "
                             "--device gpu would stop it, and --device cpu accepts that",
                             cause)};
}

// Collective. All ranks take the root's tuning, because they must agree on how many steps a stencil
// kernel fuses.
void apply_tuning(const Communicator& ranks, Hardware& hardware) {
  cuda::Tuning::Choices shared;
  try {
    if (ranks.rank() == 0) shared = read_tuning(tuning_path(), hardware.gpu->name);
  } catch (const std::runtime_error& error) {
    hardware.warnings.push_back(
        {"tuning", fmt::format("{} is left aside, which only costs speed: {}. Delete it, and "
                               "run quench bench --tune again",
                               tuning_path().string(), error.what())});
  }
  hardware.tuning()->choices =
      io::strings_in(io::parse_json(ranks.broadcast(io::print_json(shared))));
}

}  // namespace

cuda::Tuning* Hardware::tuning() const {
  auto* const generated = dynamic_cast<cuda::GeneratedBackend*>(backend.get());
  return generated != nullptr ? &generated->tuning() : nullptr;
}

std::string Hardware::description() const {
  return backend->description() + (why_no_gpu.empty() ? "" : " (" + why_no_gpu + ")");
}

Hardware claim_hardware(const Communicator& ranks, DeviceOption device, FftOption fft) {
  const FftChoice choice = fft == FftOption::kLibrary ? FftChoice::kLibrary : FftChoice::kAuto;
  const Communicator node = ranks.on_this_node();
  cuda::Survey survey;
  ranks.run_or_fail_together([&] {
    if (device != DeviceOption::kCpu) survey = cuda::find_gpus();
    if (device == DeviceOption::kGpu && survey.gpus.empty()) {
      throw InputError("--device gpu: " + survey.why_none);
    }
  });

  Hardware hardware;
  if (ranks.allreduce(static_cast<double>(survey.gpus.size()), ReduceOp::kMin) > 0) {
    const cuda::Gpu& gpu = hardware.gpu.emplace(survey.gpus[node.rank() % survey.gpus.size()]);
    ranks.run_or_fail_together([&] { hardware.backend = cuda::make_backend(gpu, choice); });
    apply_tuning(ranks, hardware);
    hardware.sharers = node.count_matching(gpu.identity);
    constexpr Index kMostPinnedBytes = Index{4} << 30;
    hardware.queue_bytes =
        std::min(kMostPinnedBytes, cpu::available_host_bytes() / 8 / node.size());
  } else {
    hardware.why_no_gpu = survey.gpus.empty() ? survey.why_none : "some ranks have no GPU";
    if (const auto warning = unused_gpus(ranks, survey)) hardware.warnings.push_back(*warning);
    if (const auto warning = share_cores(node)) hardware.warnings.push_back(*warning);
    hardware.backend = cpu::make_backend(choice);
    hardware.sharers = node.size();
    hardware.queue_bytes = Index{64} << 20;  // small, because the fields need the host memory
  }
  ranks.run_or_fail_together(
      [&] { hardware.available_bytes = hardware.backend->available_bytes(); });
  return hardware;
}

}  // namespace quench::app

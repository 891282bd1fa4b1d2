// `quench info`: prints the version, the build, the libraries and the devices.
#include <fftw3.h>
#include <fmt/format.h>
#include <hdf5.h>
#include <omp.h>

#include "app/cli/commands.hpp"
#include "app/setup/format.hpp"
#include "io/file/version.hpp"
#include "io/vtk/image.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/cuda/backend.hpp"
#include "solvers/comm/mpi_session.hpp"

namespace quench::app {

void info_command(const Communicator& world, Log& log) {
  world.on_root([&] {
    const std::string toolkit = cuda::toolkit_version();
    const std::string vtk = io::vtk::library_version();
    log.say(fmt::format("Quench {}, file format {}", io::kVersion, io::kEnsembleFormat));
    log.say(fmt::format(
        "Build:   {}, {}", QUENCH_BUILD,
        toolkit.empty() ? "CPU back end only" : "CPU and GPU back ends, CUDA " + toolkit));
    log.say(fmt::format("Uses:    {}, parallel HDF5 {}.{}.{}, {}",
                        static_cast<const char*>(fftw_version), H5_VERS_MAJOR, H5_VERS_MINOR,
                        H5_VERS_RELEASE, vtk.empty() ? "no VTK" : "VTK " + vtk));
    const std::optional<bool> is_aware = MpiSession::is_cuda_aware();
    const char* const denial = is_aware ? "not " : "not known to be ";
    log.say(fmt::format("MPI:     {}, {}, {}CUDA-aware", MpiSession::library_version(),
                        counted(world.size(), "rank"), is_aware.value_or(false) ? "" : denial));
    log.say(fmt::format("CPU:     {}, {} free", counted(omp_get_max_threads(), "thread"),
                        format_bytes(static_cast<double>(cpu::available_host_bytes()))));
    const cuda::Survey survey = cuda::find_gpus();
    if (survey.gpus.empty()) log.say("GPU:     none: " + survey.why_none);
    for (const cuda::Gpu& gpu : survey.gpus) {
      log.say(fmt::format("GPU {}:   {}, compute capability {}.{}, {}", gpu.ordinal, gpu.name,
                          gpu.capability / 10, gpu.capability % 10,
                          format_bytes(static_cast<double>(gpu.bytes))));
    }
  });
}

}  // namespace quench::app

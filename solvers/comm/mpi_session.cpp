#include "solvers/comm/mpi_session.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>

#include "solvers/base/errors.hpp"
#include "solvers/comm/communicator.hpp"
#include "solvers/comm/mpi_check.hpp"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

namespace quench {
namespace {

// One of the library's own switches; nothing if it has none of that name.
[[maybe_unused]] std::optional<bool> read_switch(const char* name) {
  int provided = 0;
  check_mpi(MPI_T_init_thread(MPI_THREAD_FUNNELED, &provided), "to open its settings");
  std::optional<bool> is_on;
  if (int index = 0; MPI_T_cvar_get_index(name, &index) == MPI_SUCCESS) {
    MPI_T_cvar_handle handle = MPI_T_CVAR_HANDLE_NULL;
    int count = 0;
    std::int64_t value = 0;  // room for a switch of any type
    check_mpi(MPI_T_cvar_handle_alloc(index, nullptr, &handle, &count), "to find a setting");
    check_mpi(MPI_T_cvar_read(handle, &value), "to read a setting");
    check_mpi(MPI_T_cvar_handle_free(&handle), "to release a setting");
    is_on = value != 0;
  }
  check_mpi(MPI_T_finalize(), "to close its settings");
  return is_on;
}

long number_in_environment(const char* name) {
  const char* const text = std::getenv(name);
  return text != nullptr ? std::strtol(text, nullptr, 10) : 0;
}

// mpirun may start its daemons through srun, and its ranks then inherit their variables.
long tasks_started_by_srun() {
  const bool is_under_mpirun = number_in_environment("OMPI_COMM_WORLD_SIZE") > 0 ||
                               number_in_environment("MPI_LOCALNRANKS") > 0;
  return is_under_mpirun ? 0 : number_in_environment("SLURM_STEP_NUM_TASKS");
}

// glibc moves its list of global libraries once nine have been added, and does not fence that
// against a thread that binds a symbol. Debian's Open MPI 4.1 adds its tenth just as its first
// thread starts, which crashes a rare launch. A list that is begun without a new library has one
// place fewer, so it moves before that thread exists.
void begin_list_of_global_libraries() {
  if (void* const loaded = dlopen("libm.so.6", RTLD_LAZY | RTLD_GLOBAL | RTLD_NOLOAD))
    dlclose(loaded);
}

}  // namespace

MpiSession::MpiSession() : tasks_of_srun_(tasks_started_by_srun()) {
  // Started without mpirun, Open MPI would launch a daemon that only spawning needs.
  setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
  // Processes without a launcher would all share one folder, and each removes it from under those
  // that start.
  if (std::getenv("PMIX_RANK") == nullptr && std::getenv("PMI_RANK") == nullptr) {
    std::error_code no_folder;  // which leaves the working directory
    const std::filesystem::path own = std::filesystem::temp_directory_path(no_folder) /
                                      fmt::format("quench.{}.{}", getuid(), getpid());
    setenv("OMPI_MCA_orte_top_session_dir", own.c_str(), 0);
  }
  // Open MPI opens no file without a shared pointer. Two of its three kinds outlive a killed job: a
  // locked semaphore, which holds up all later jobs on the node, and a stray lock file.
  setenv("OMPI_MCA_sharedfp", "^sm,lockedfile", 0);
  begin_list_of_global_libraries();
  int provided = 0;
  check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided), "to start");
  if (provided < MPI_THREAD_FUNNELED)
    throw std::runtime_error("this MPI allows no threads; Quench needs MPI_THREAD_FUNNELED");
  check_mpi(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN), "to report errors");
}

MpiSession::~MpiSession() { MPI_Finalize(); }

void MpiSession::require_whole_launch() const {
  if (tasks_of_srun_ < 2 || Communicator::world().size() > 1) return;
  throw InputError(fmt::format(
      "srun started {} tasks, but MPI has made each a world of its own, so all would run the whole "
      "deck. Use srun --mpi=pmix, or what `srun --mpi=list` offers for your MPI. If the tasks are "
      "meant to run apart, unset SLURM_STEP_NUM_TASKS",
      tasks_of_srun_));
}

void MpiSession::abort(int status) {
  MPI_Abort(MPI_COMM_WORLD, status);
  std::_Exit(status);
}

std::string MpiSession::library_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  check_mpi(MPI_Get_library_version(text.data(), &length), "to give its version");
  const std::string version = text.data();
  return version.substr(0, version.find_first_of(",\n"));
}

std::optional<bool> MpiSession::is_cuda_aware() {
#ifdef MPIX_CUDA_AWARE_SUPPORT
  // Open MPI 4 answers for how it was built, and conda-forge's build ships with the support off.
  return MPIX_Query_cuda_support() == 1 && read_switch("opal_cuda_support").value_or(true);
#elif defined(CRAY_MPICH_VERSION)
  return number_in_environment("MPICH_GPU_SUPPORT_ENABLED") == 1;
#elif defined(MPIX_GPU_SUPPORT_CUDA)
  // MPICH has an MPIX_Query_cuda_support too, but that asserts before version 4.
  int is_supported = 0;
  check_mpi(MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &is_supported),
            "to say whether it knows CUDA");
  return is_supported != 0;
#else
  return std::nullopt;
#endif
}

std::string MpiSession::node_name() {
  std::array<char, MPI_MAX_PROCESSOR_NAME> name{};
  int length = 0;
  check_mpi(MPI_Get_processor_name(name.data(), &length), "to name the node");
  return name.data();
}

}  // namespace quench

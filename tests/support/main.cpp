// Runs the unit tests within an MPI session.
#include <gtest/gtest.h>

#include "solvers/comm/communicator.hpp"
#include "solvers/comm/mpi_session.hpp"

#ifdef QUENCH_SANITIZE
#include <sanitizer/lsan_interface.h>

extern "C" const char* __lsan_default_suppressions() {
  return "leak:libmca_common_ompio\nleak:mca_sharedfp\nleak:libpmix\nleak:libomp\n";
}
#endif

int main(int argc, char** argv) try {
#ifdef QUENCH_SANITIZE
  // Open MPI leaks as it starts and as it ends, in modules that it has unloaded by then.
  __lsan_disable();
  const quench::MpiSession mpi;
  __lsan_enable();
  const std::shared_ptr<void> check_leaks_at_exit(nullptr,
                                                  [](void* /*none*/) { __lsan_do_leak_check(); });
#else
  const quench::MpiSession mpi;
#endif
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}

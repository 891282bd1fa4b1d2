// Starts MPI and HDF5, runs the subcommand, and turns a failure into an exit status.
#include <cstdio>

#include "app/cli/commands.hpp"
#include "app/setup/signals.hpp"
#include "io/hdf5/handle.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/comm/mpi_session.hpp"

int main(int argc, char** argv) try {
  using namespace quench;
  using namespace quench::app;
  catch_signals();
  io::hdf5::start_library();
  const MpiSession mpi;
  const Communicator world = Communicator::world();
  Log log(world);
  return log.reporting_failure([&] {
    const Options options = parse_command_line({argv + 1, argv + argc});
    if (options.command == Command::kRun || options.command == Command::kBench ||
        options.command == Command::kSelftest)
      mpi.require_whole_launch();
    if (options.command != Command::kRun) release_signals();
    switch (options.command) {
      case Command::kRun: return run_command(options, world, log);
      case Command::kCheck: check_command(options, world, log); break;
      case Command::kBench: bench_command(options, world, log); break;
      case Command::kSelftest: return selftest_command(options, world, log);
      case Command::kInfo: info_command(world, log); break;
      case Command::kPrint: log.say(options.text); break;
    }
    return 0;
  });
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return static_cast<int>(quench::Failure::kSystem);
}

// The subcommands. Every rank calls one; a failure that all share is thrown as a SharedError.
#pragma once

#include "app/setup/log.hpp"
#include "app/setup/options.hpp"

namespace quench::app {

// Returns the exit status. Ranks that the grid cannot use sleep until the others have it.
int run_command(const Options& options, const Communicator& world, Log& log);

void check_command(const Options& options, const Communicator& world, Log& log);
void bench_command(const Options& options, const Communicator& world, Log& log);
void info_command(const Communicator& world, Log& log);
// Returns the exit status.
int selftest_command(const Options& options, const Communicator& world, Log& log);

// Refuses a --json file that could not be written once the work is done.
void require_json_directory(const Options& options, const Communicator& world);

}  // namespace quench::app

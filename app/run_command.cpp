#include <fmt/core.h>

#include "app/commands.hpp"
#include "app/driver.hpp"
#include "io/run_directory.hpp"
#include "solvers/errors.hpp"

namespace quench::app {
namespace {

void run(const Options& options, const io::Deck& deck, const Plan& plan, const Communicator& ranks,
         Log& log) {
  const Problem& problem = *deck.problem;
  const io::RunDirectory directory{options.output, options.overwrite, deck.input_files};
  ranks.on_root([&] { directory.check(); });
  const Hardware hardware = claim_hardware(ranks, options.device, options.fft);
  ranks.agree([&] {
    if (const auto shortage = plan.memory_shortage(hardware)) throw InputError(*shortage);
  });
  announce(options, deck, plan, hardware, log);
  if (hardware.idle_cores) log.warn(*hardware.idle_cores);

  Domain domain = problem.domain_on(*hardware.backend, ranks, options.transport);
  announce_ranks(domain, hardware, log);
  Started started = start_checked(problem, domain, log);
  ranks.on_root([&] { log.copy_to(directory.claim()); });

  Recorder recorder(deck, domain, options.output);
  try {
    drive(problem, std::move(started), domain, recorder, log, options.quiet);
  } catch (const std::exception& error) {
    recorder.note_failure(error.what());
    throw;
  }
  recorder.note_success();
  log.say(fmt::format(
      "Finished. The results are in {}{}", options.output.string(),
      plan.snapshots() == 0
          ? ""
          : fmt::format("; open {} in ParaView.", (options.output / io::kSnapshotIndex).string())));
}

}  // namespace

int run_command(const Options& options, const Communicator& world, Log& log) {
  const io::Deck deck = load_deck(options, world);
  const Plan plan(deck, world.size());
  int status = 0;
  if (const std::optional<Communicator> active = world.first(plan.split().ranks())) {
    status = log.reporting_failure([&] {
      run(options, deck, plan, *active, log);
      return 0;
    });
  }
  return world.await_root(status);
}

}  // namespace quench::app

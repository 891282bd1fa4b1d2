#include "app/preflight.hpp"

#include <fmt/core.h>

#include "io/run_directory.hpp"
#include "io/version.hpp"
#include "solvers/errors.hpp"
#include "solvers/finite_check.hpp"

namespace quench::app {

io::Deck load_deck(const Options& options, const Communicator& ranks) {
  std::string text;
  ranks.on_root([&] { text = io::read_deck_file(options.deck); });
  text = ranks.broadcast(text);
  io::Deck deck;
  ranks.agree([&] { deck = io::parse_deck(text, options.deck, options.overrides); });
  return deck;
}

void announce(const Options& options, const io::Deck& deck, const Plan& plan,
              const Hardware& hardware, Log& log) {
  const std::vector<int> unfused = plan.unfused_axes(*hardware.backend);
  if (options.fft == FftOption::kFused && !unfused.empty()) {
    throw InputError(fmt::format(
        "--fft fused: this GPU has no fused sweep for the {} points along {}; it takes lengths of "
        "2^a 3^b 5^c from 16 to 4096 that fit its shared memory. Use --fft auto",
        deck.problem->grid.points[unfused.front()], kAxisNames[unfused.front()]));
  }
  log.say(fmt::format("{}{}: {}", io::kLogOpening, io::kVersion,
                      deck.title.empty() ? options.deck.string() : deck.title));
  log.say("Device:  " + hardware.description());
  for (const std::string& line : plan.describe(*hardware.backend)) log.say(line);
  for (const Warning& warning : plan.warnings()) log.warn(warning);
}

Started start_checked(const Problem& problem, Domain& domain) {
  check_formulas(problem, domain, domain.block(Layout::kHome));
  Started started;
  started.solver = problem.start(domain);
  started.stepper = started.solver->begin_stage(0);

  const Stage& first = problem.stages.front();
  if (problem.has_initial_state()) {
    if (const auto message =
            find_non_finite(domain, first.observables.formulas(), first.clock_at(0),
                            problem.variables(), started.stepper->state())) {
      throw InputError(*message);
    }
  }
  return started;
}

}  // namespace quench::app

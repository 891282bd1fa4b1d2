// `quench check`: validates a deck on the CPU of one rank, and says what a run would need.
#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "app/cli/commands.hpp"
#include "app/driver/preflight.hpp"
#include "app/ensemble/ensemble_checks.hpp"
#include "app/ensemble/partition.hpp"
#include "kernels/cpu/backend.hpp"
#include "solvers/mesh/chunks.hpp"
#include "solvers/problem/finite_check.hpp"

namespace quench::app {
namespace {

// Up to this many points, a check is quick enough to do all that a run does before its first step.
constexpr Index kMostCheckedPoints = Index{1} << 22;

void check_on_this_rank(const Options& options, int ranks, Log& log) {
  const Communicator self = Communicator::self();
  const io::Deck deck = load_deck(options, self, kMostCheckedPoints);
  const Problem& problem = *deck.problem;
  const ResourceEstimate estimate(deck, ranks);
  const Hardware hardware = claim_hardware(self, options.device, options.fft);

  const std::unique_ptr<Backend> cpu = cpu::make_backend(FftChoice::kAuto);
  Simulation simulation(problem, *cpu);
  const Block sample = sample_of(problem.grid().whole(), kMostCheckedPoints);
  const bool is_whole = sample.points() == problem.grid().whole().points();
  if (deck.ensemble) {
    check_combinations(deck, *cpu, self, log, kMostCheckedPoints);
  } else {
    log.warn_all(check_formulas(problem, simulation.domain(), kMostCheckedPoints));
    check_sampling(problem);
  }
  if (is_whole) {
    start_and_judge(simulation);
  } else {
    require_finite(simulation.domain(), problem.initial_formulas(),
                   problem.stages.front().clock_at(0), sample);
  }

  announce(options, deck, estimate, hardware, log);
  log.warn_all(hardware.warnings);
  // A shortage is only a warning, because a deck is often checked on another machine than it runs
  // on.
  if (const auto shortage = estimate.memory_shortage(hardware)) log.warn({"memory", *shortage});
  if (const auto shortage = deck.ensemble ? shortage_for_frames(deck) : std::nullopt)
    log.warn({"memory", *shortage});
  for (std::size_t index = 0; index < problem.stages.size(); ++index) {
    log.say(describe_stage(problem, index));
    std::vector<std::string> notices;
    if (index == 0 && is_whole) notices = simulation.stepper().take_notices();
    if (const auto advice = problem.stage_model(index)->step_advice()) notices.push_back(*advice);
    if (deck.ensemble) notices.push_back(Partition(deck, *hardware.backend, index).describe(ranks));
    std::ranges::copy(estimate.describe_traffic(index), std::back_inserter(notices));
    for (const std::string& line : notices) log.say("  " + line);
  }
  log.say(is_whole ? "The deck is valid."
                   : fmt::format("The deck is valid; its formulas were tried at {} of the points.",
                                 sample.points()));
}

}  // namespace

void check_command(const Options& options, const Communicator& world, Log& log) {
  world.on_root([&] { check_on_this_rank(options, options.ranks.value_or(world.size()), log); });
}

}  // namespace quench::app

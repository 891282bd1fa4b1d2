#include "app/driver/preflight.hpp"

#include <fmt/ranges.h>

#include <cmath>

#include "io/file/version.hpp"
#include "kernels/cuda/plan/sweep_plan.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/observe/probes.hpp"
#include "solvers/problem/derived_fields.hpp"
#include "solvers/problem/finite_check.hpp"

namespace quench::app {
namespace {

void check_first_outputs(const Problem& problem, Domain& domain, Stepper& stepper) {
  const Stage& stage = problem.stages.front();
  const Clock clock = stage.clock_at(0);
  DerivedFields derivatives(domain, problem, 0, stage.operators_in_outputs);
  const State state = derivatives.of(stepper.state(), clock);
  if (const auto message = find_non_finite(domain, stage.observables.formulas(stage.solid_mask),
                                           clock, derivatives.variables(), state)) {
    throw InputError(*message);
  }
  DiagnosticsRow row;
  Probes(domain, stage, derivatives.extended(stepper.interpolation())).measure(state, clock, row);
  for (const Probe& probe : stage.observables.probes) {
    if (std::isfinite(row.at(probe.name))) continue;
    throw InputError(probe.formula.origin + " is not finite at the probe in the initial state");
  }
}

}  // namespace

io::Deck load_deck(const Options& options, const Communicator& ranks) {
  std::string text;
  ranks.on_root([&] { text = io::read_deck_file(options.deck); });
  text = ranks.broadcast(text);
  io::Deck deck;
  ranks.run_or_fail_together(
      [&] { deck = io::parse_deck(text, options.deck, options.overrides, options.resume); });
  return deck;
}

void announce(const Options& options, const io::Deck& deck, const ResourceEstimate& plan,
              const Hardware& hardware, Log& log) {
  for (std::size_t stage = 0; stage < deck.problem->stages.size(); ++stage) {
    if (options.fft != FftOption::kFused || !plan.has_new_split(stage)) continue;
    const std::vector<int> unfused = plan.unfused_axes(*hardware.backend, stage);
    if (unfused.empty()) continue;
    throw InputError(fmt::format(
        "--fft fused: this GPU has no fused sweep for the {} points along {}; it takes lengths of "
        "2^a 3^b 5^c from {} to {} that fit its shared memory. Use --fft auto",
        deck.problem->grid(stage).points[unfused.front()], kAxisNames[unfused.front()],
        cuda::kShortestFused, cuda::kLongestFused));
  }
  log.say(fmt::format("Quench {}: {}", io::kVersion,
                      deck.title.empty() ? options.deck.string() : deck.title));
  log.say("Device:  " + hardware.description());
  for (const std::string& line : plan.describe(*hardware.backend)) log.say(line);
  for (const Warning& warning : plan.warnings()) log.warn(warning);
}

void announce_ranks(const Options& options, const Domain& domain, const Hardware& hardware,
                    Log& log) {
  for (const Warning& warning : hardware.warnings) log.warn(warning);
  const TransportChoice choice = options.transport.choice;
  if (!hardware.gpu && choice != TransportChoice::kAuto && choice != TransportChoice::kHost) {
    log.warn({"transport", "--transport has no effect on the CPU, whose ranks use plain MPI"});
  }
  if (!hardware.gpu || domain.ranks().size() == 1) return;
  log.say("Transport: " + domain.transport().description());
  const std::vector<std::string> nodes = domain.ranks().gather(MpiSession::node_name());
  const std::vector<std::string> gpus =
      domain.ranks().gather(fmt::format("rank {} on GPU {} ({:.8})", domain.ranks().rank(),
                                        hardware.gpu->ordinal, hardware.gpu->identity));
  std::map<std::string, std::vector<std::string>> by_node;
  for (std::size_t rank = 0; rank < nodes.size(); ++rank)
    by_node[nodes[rank]].push_back(gpus[rank]);
  for (const auto& [node, ranks] : by_node) {
    log.say(fmt::format("  {}: {}", node, fmt::join(ranks, ", ")));
  }
}

std::optional<Warning> crowded_sweeps(const Backend& backend) {
  const std::optional<Index> length = backend.unfused_length();
  if (!length) return std::nullopt;
  return Warning{"crowded sweeps",
                 fmt::format("lines of {} points of all the components do not fit a fused sweep on "
                             "this GPU, so cuFFT must transform them",
                             *length)};
}

RunState start_checked(const Problem& problem, Domain& domain, Log& log, Index most_points) {
  const std::vector<Warning> in_any_state = check_formulas(problem, domain, most_points);
  RunState started;
  started.solver = problem.start(domain);
  started.stepper = started.solver->begin_stage(0);
  // The stepper's come first, because they know the state.
  for (const Warning& warning : started.stepper->warnings()) log.warn(warning);
  for (const Warning& warning : in_any_state) log.warn(warning);

  if (problem.has_initial_state()) check_first_outputs(problem, domain, *started.stepper);
  return started;
}

}  // namespace quench::app

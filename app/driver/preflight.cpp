#include "app/driver/preflight.hpp"

#include <fmt/ranges.h>

#include <cmath>

#include "app/driver/resume.hpp"
#include "app/driver/verdict.hpp"
#include "io/file/version.hpp"
#include "kernels/cuda/plan/sweep_plan.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/comm/mpi_session.hpp"
#include "solvers/observe/probes.hpp"
#include "solvers/problem/finite_check.hpp"

namespace quench::app {
namespace {

void check_first_outputs(StageMonitor& monitor) {
  const Stage& stage = monitor.stage();
  Domain& domain = monitor.domain();
  const Clock clock = stage.clock_at(0);
  const State state = monitor.state();
  if (const auto message = find_non_finite(domain, stage.observables.formulas(stage.solid_mask),
                                           clock, monitor.variables(), state)) {
    throw InputError(*message);
  }
  DiagnosticsRow row;
  Probes(domain, stage, monitor.interpolation()).measure(state, clock, {&row, 1});
  for (const Probe& probe : stage.observables.probes) {
    if (std::isfinite(row.at(probe.name))) continue;
    throw InputError(probe.formula.origin + " is not finite at the probe in the initial state");
  }
}

}  // namespace

io::Deck load_deck(const Options& options, const Communicator& ranks, Index most_noise_points) {
  std::string text;
  ranks.on_root([&] { text = io::read_deck_file(options.deck); });
  text = ranks.broadcast(text);
  io::Deck deck;
  ranks.run_or_fail_together([&] {
    deck =
        io::parse_deck(text, options.deck, options.overrides, {options.resume, most_noise_points});
  });
  return deck;
}

void announce(const Options& options, const io::Deck& deck, const ResourceEstimate& estimate,
              const Hardware& hardware, Log& log) {
  for (std::size_t stage = 0; stage < deck.problem->stages.size(); ++stage) {
    if (options.fft != FftOption::kFused || !estimate.has_new_split(stage)) continue;
    const std::vector<int> unfused = estimate.unfused_axes(*hardware.backend, stage);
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
  for (const std::string& line : estimate.describe(*hardware.backend)) log.say(line);
  log.warn_all(estimate.warnings());
}

void announce_ranks(const Options& options, const Domain& domain, const Hardware& hardware,
                    Log& log) {
  log.warn_all(hardware.warnings);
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

std::optional<Warning> unfused_sweep_warning(const Backend& backend) {
  const std::optional<Index> length = backend.unfused_length();
  if (!length) return std::nullopt;
  return Warning{"unfused sweeps",
                 fmt::format("lines of {} points of all the components do not fit a fused sweep on "
                             "this GPU, so cuFFT must transform them",
                             *length)};
}

void start_and_judge(Simulation& simulation) {
  simulation.start();
  if (!simulation.problem().initial.empty()) check_first_outputs(simulation.monitor());
  if (simulation.stage().is_stationary()) return;
  io::CheckRecord unused;
  if (const auto failure = judge_state(simulation, unused)) throw InputError(*failure);
  try {
    simulation.stepper().plan_steps();
  } catch (const NumericalError& error) {
    throw InputError(error.what());
  }
}

SamplingValues start_checked(Simulation& simulation, Log& log) {
  log.warn_all(check_formulas(simulation.problem(), simulation.domain()));
  SamplingValues sampling = check_sampling(simulation.problem());
  start_and_judge(simulation);
  return sampling;
}

SamplingValues resume_checked(Simulation& simulation, const io::RestartPoint& point, Log& log) {
  log.warn_all(check_formulas(simulation.problem(), simulation.domain()));
  SamplingValues sampling = check_sampling(simulation.problem());
  const Stage& stage = simulation.stage();
  const StartPoint start = start_point_of(point);
  log.say(fmt::format("Resuming from {}: stage {}, {} {}, t = {:g}", point.file.string(),
                      simulation.stage_index() + 1, stage.is_stationary() ? "iteration" : "step",
                      start.step, stage.start + start.elapsed));
  simulation.resume(point);
  return sampling;
}

}  // namespace quench::app

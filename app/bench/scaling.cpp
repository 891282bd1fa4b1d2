// Measures strong and weak scaling over the ranks.
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "app/bench/reports.hpp"
#include "app/bench/timing.hpp"
#include "app/setup/resource_estimate.hpp"

namespace quench::app {
namespace {

std::vector<int> rank_counts(int most, bool is_weak) {
  std::vector<int> counts;
  for (int count = 1; count <= most; count *= 2) counts.push_back(count);
  if (counts.back() < most && !is_weak) counts.push_back(most);
  return counts;
}

// The most bytes that any rank sends in a step.
double bytes_in_step(Simulation& simulation) {
  constexpr Index kSteps = 4;  // a whole number of the cycles of any method
  const Transport& transport = simulation.domain().transport();
  simulation.stepper().advance(kSteps);  // Diagnostics have left the halos fresh.
  const Index before = transport.bytes_sent();
  simulation.stepper().advance(kSteps);
  const auto sent = static_cast<double>(transport.bytes_sent() - before);
  return simulation.ranks().allreduce(sent, ReduceOp::kMax) / kSteps *
         share_of_step(simulation.stepper());
}

// The s that best fits Amdahl's law, time(p) / time(1) = s + (1 - s) / p, by least squares.
double serial_fraction(const std::map<int, double>& seconds) {
  double products = 0;
  double squares = 0;
  for (const auto& [ranks, time] : seconds) {
    const double share = 1.0 / ranks;
    products += (1 - share) * (time / seconds.at(1) - share);
    squares += (1 - share) * (1 - share);
  }
  return products / squares;
}

}  // namespace

io::Json bench_scaling(const BenchCase& bench, const Hardware& hardware, const Communicator& world,
                       const TransportOptions& transport, Log& log) {
  // A transport that cannot work is refused here, where all ranks learn of it.
  static_cast<void>(Transport(*hardware.backend, world, transport));
  log.say(fmt::format("{:<30}{:>6}{:>11}{:>10}{:>12}{:>12}  {}", bench.name, "ranks", "ms a step",
                      "speed-up", "efficiency", "MB a rank", "grid, transport"));
  std::map<int, double> seconds;
  io::Json runs = io::Json::array();
  for (const int count : rank_counts(world.size(), bench.weak)) {
    const io::Deck deck = make_case(bench.name, bench.weak ? count : 1).deck;
    const ResourceEstimate estimate(deck, count);
    if (estimate.ranks() < count ||
        world.allreduce(estimate.memory_shortage(hardware) ? 1 : 0, ReduceOp::kMax) > 0) {
      log.say(fmt::format("{:>36}  skipped: the grid is too small, or the memory is", count));
      if (count == 1) break;
      continue;
    }
    if (const std::optional<Communicator> ranks = world.first(count)) {
      Simulation simulation(*deck.problem, *hardware.backend, *ranks, transport);
      simulation.start();
      const Timing step = time_steps(simulation);
      const double bytes = bytes_in_step(simulation);
      seconds[count] = step.median;
      const double speed_up = seconds[1] / step.median * (bench.weak ? count : 1);
      const std::string grid = deck.problem->grid().describe_shape();
      const std::string route = count > 1 ? simulation.domain().transport().description() : "none";
      log.say(fmt::format("{:>36}{:>11.4g}{:>10.2f}{:>11.0f}%{:>12.4g}  {}, {}", count,
                          1e3 * step.median, speed_up, 100 * speed_up / count, bytes / 1e6, grid,
                          route));
      runs.push_back({{"ranks", count},
                      {"grid", grid},
                      {"transport", route},
                      {"step_seconds", to_json(step)},
                      {"bytes_sent_per_step", bytes},
                      {"speed_up", speed_up}});
    }
    static_cast<void>(world.await_root(0));
  }
  io::Json result{{"scaling", bench.weak ? "weak" : "strong"}, {"runs", std::move(runs)}};
  if (world.is_root() && !bench.weak && seconds.size() > 1) {
    result["serial_fraction"] = serial_fraction(seconds);
    log.say(fmt::format("{:>30}Amdahl's serial fraction: {:.3f}", "", serial_fraction(seconds)));
  }
  return result;
}

}  // namespace quench::app

#include "app/selftest/small_runs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "app/driver/job.hpp"
#include "app/driver/resume.hpp"
#include "app/setup/scratch_folder.hpp"

namespace quench::app {
namespace {

// Each deck starts rough, so that a point in the wrong place shows. It takes `n` points along its
// last axis.
constexpr const char* kCondensate = R"toml(
[grid]
points = [48, "n"]
x = [-4, 4]
y = [0, "n/6"]
[gpe]
potential = "x^2/2 + sin(y)"
g = 10
[initial]
psi = "exp(-x^2/2) * (1 + 0.1*uniform())"
[[stage]]
duration = 0.024
dt = 0.002
)toml";

constexpr const char* kConduction = R"toml(
[grid]
points = [16, 16, "n"]
x = [0, 16]
y = [0, 16]
z = [0, "n"]
[heat]
conductivity = "1 + x/16"
[boundary]
z = "periodic"
[initial]
T = "20 + uniform()"
[[stage]]
method = "euler"
duration = 0.6
dt = 0.05
)toml";

constexpr const char* kReaction = R"toml(
[grid]
points = [48, "n"]
x = [0, 48]
y = [0, "n"]
[equations]
u = "laplacian(u) + u - u^3"
[initial]
u = "noise()"
[[stage]]
duration = 0.24
dt = 0.02
)toml";

struct SmallRun {
  const char* name;
  const char* deck;
  const char* method;
  int points_per_rank;

  // The grid grows with the ranks, up to a size that one rank still runs at once.
  [[nodiscard]] io::Deck deck_for(int ranks) const {
    constexpr int kMostRanks = 48;
    const auto points = std::bit_ceil(
        static_cast<unsigned>(std::max(points_per_rank * std::min(ranks, kMostRanks), 32)));
    const std::vector<std::string> overrides{fmt::format("stage.1.method={}", method)};
    return io::parse_deck(fmt::format("checks = false\n[parameters]\nn = {}{}", points, deck), name,
                          overrides);
  }
};

constexpr std::array kSmallRuns{SmallRun{"split step", kCondensate, "split_step", 1},
                                SmallRun{"local split step", kCondensate, "local_split_step", 40},
                                SmallRun{"heat", kConduction, "euler", 4},
                                SmallRun{"equations on a stencil", kReaction, "stencil", 8},
                                SmallRun{"spectral equations", kReaction, "spectral", 1}};

using WholeField = std::vector<std::complex<double>>;

WholeField final_state(Simulation& simulation) {
  simulation.advance_to(simulation.stage().end());
  return simulation.field(simulation.problem().state_fields().front().name);
}

WholeField run_through(const Problem& problem, Backend& backend, const Communicator& ranks,
                       const TransportOptions& transport) {
  Simulation simulation(problem, backend, ranks, transport);
  simulation.start();
  return final_state(simulation);
}

double relative_difference(const WholeField& found, const WholeField& expected) {
  double difference = 0;
  double size = 0;
  for (std::size_t i = 0; i < found.size(); ++i) {
    difference = combine(ReduceOp::kMax, difference, std::abs(found[i] - expected[i]));
    size = std::max(size, std::abs(expected[i]));
  }
  return difference / size;
}

// Runs `measure` on the ranks that the deck can use, and judges the difference that it gives.
RunReport judged(const char* name, const io::Deck& deck, const Communicator& world,
                 double tolerance,
                 const std::function<double(const Communicator& ranks)>& measure) {
  RunReport report{name, deck.problem->usable_ranks(world.size())};
  if (const std::optional<Communicator> ranks = world.first(report.ranks)) {
    try {
      report.difference = measure(*ranks);
      if (!(report.difference <= tolerance))
        report.fault = fmt::format("the state differs by {:.2g} of itself", report.difference);
    } catch (const SharedError& error) {
      report.fault = error.what();
    }
  }
  static_cast<void>(world.await_root(0));
  return report;
}

}  // namespace

std::vector<RunReport> compare_with_one_rank(Backend& backend, const Communicator& world,
                                             const TransportOptions& transport) {
  constexpr double kTolerance = 1e-11;
  std::vector<RunReport> reports;
  for (const SmallRun& run : kSmallRuns) {
    const io::Deck deck = run.deck_for(world.size());
    reports.push_back(judged(run.name, deck, world, kTolerance, [&](const Communicator& ranks) {
      const WholeField found = run_through(*deck.problem, backend, ranks, transport);
      double difference = 0;
      ranks.on_root([&] {
        difference = relative_difference(
            found, run_through(*deck.problem, backend, Communicator::self(), {}));
      });
      return difference;
    }));
  }
  return reports;
}

RunReport try_checkpoint(Backend& backend, const Communicator& world,
                         const TransportOptions& transport) {
  constexpr Index kQueueBytes = Index{64} << 20;
  const io::Deck deck = kSmallRuns.front().deck_for(world.size());
  return judged("checkpoint", deck, world, 0, [&](const Communicator& ranks) {
    std::optional<ScratchFolder> folder;
    ranks.on_root([&] { folder.emplace("quench-selftest"); });
    const Options options{
        .output = ranks.broadcast(folder ? folder->name() : ""), .stop_after = 5, .quiet = true};
    ranks.run_or_fail_together([&] {
      if (!is_directory(options.output))
        throw std::runtime_error("not every rank sees the working directory");
    });
    Log log(ranks, /*is_silent=*/true);
    Simulation stopped(*deck.problem, backend, ranks, transport);
    stopped.start();
    Job(stopped, {deck, options, kQueueBytes, log}).run();

    const ResumePlan plan = plan_resume(deck, {}, options.output, ranks, log);
    if (!plan.point) throw SharedError(Failure::kSystem, "the run has left no checkpoint");
    Simulation resumed(*deck.problem, backend, ranks, transport);
    resumed.resume(*plan.point);
    const WholeField found = final_state(resumed);
    return relative_difference(found, run_through(*deck.problem, backend, ranks, transport));
  });
}

}  // namespace quench::app

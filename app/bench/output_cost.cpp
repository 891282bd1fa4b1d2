// Measures what snapshots and views add to the time of a stage.
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "app/bench/reports.hpp"
#include "app/driver/job.hpp"
#include "app/driver/preflight.hpp"
#include "app/setup/scratch_folder.hpp"

namespace quench::app {
namespace {

struct StageTime {
  double step;       // seconds, as summary.json counts them
  double last_sync;  // seconds to get the last frames onto the disk
};

StageTime time_stage(const io::Deck& deck, const Hardware& hardware) {
  const ScratchFolder folder("quench-bench");
  const Options options{.output = folder.name(), .quiet = true};
  Log log(Communicator::self(), /*is_silent=*/true);
  Simulation simulation(*deck.problem, *hardware.backend);
  start_checked(simulation, log);
  Job job(simulation, {deck, options, hardware.queue_bytes, log});
  job.run_stages();
  const Stopwatch sync;
  job.recorder().series().flush();
  const io::StageSummary& stage = job.recorder().stage_summary();
  return {stage.seconds / static_cast<double>(stage.steps), sync.seconds()};
}

}  // namespace

io::Json bench_frames(const BenchCase& bench, const Hardware& hardware, Log& log) {
  const StageTime without = time_stage(bench.plain, hardware);
  const StageTime with = time_stage(bench.deck, hardware);
  const double ratio = without.step / with.step;
  log.say(fmt::format("{:<30}{:>10.4g}{:>18.4g} {:<6}{:>7.2f}   then {} to sync the last",
                      bench.name, 1e3 * with.step, 1e3 * without.step, "none", ratio,
                      format_duration(with.last_sync)));
  return io::Json{{"stage_seconds_per_step", with.step},
                  {"baseline", "no frames"},
                  {"baseline_seconds_per_step", without.step},
                  {"last_sync_seconds", with.last_sync},
                  {"ratio", ratio}};
}

}  // namespace quench::app

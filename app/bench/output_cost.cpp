#include "app/bench/output_cost.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cstdlib>
#include <system_error>

#include "app/driver/time_loop.hpp"

namespace quench::app {
namespace {

class ScratchFolder {
 public:
  ScratchFolder() {
    if (mkdtemp(name_.data()) == nullptr) {
      throw std::system_error(errno, std::generic_category(), "cannot make a folder here");
    }
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code left_behind;
    std::filesystem::remove_all(name_, left_behind);
  }

  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  std::string name_ = "quench-bench-XXXXXX";
};

struct StageTime {
  double step;  // as summary.json counts it
  double last_sync;
};

StageTime time_stage(const io::Deck& deck, const Hardware& hardware) {
  const Communicator self = Communicator::self();
  const ScratchFolder folder;
  const Options options{.output = folder.name()};
  Log log = Log::silent();
  Domain domain = deck.problem->domain_on(*hardware.backend, self);
  RunState started = start_checked(*deck.problem, domain, log);
  RunFiles files(deck, self, options.output, log);
  Recorder recorder(deck, domain, files, log, hardware.queue_bytes);
  StopPolicy watch(options, deck, self);
  drive({*deck.problem, domain, recorder, watch, log, true}, std::move(started));
  const Stopwatch sync;
  recorder.series().flush();
  const io::StageSummary& stage = recorder.stage_summary();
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

// Measures the number or the length of the vortices, and lists their positions in vortices.csv.
#include "app/output/stage_monitor.hpp"
#include "solvers/observe/vortices/finder.hpp"

namespace quench::app {
namespace {

class VortexObserver final : public Observer {
 public:
  explicit VortexObserver(StageMonitor& monitor)
      : monitor_(monitor),
        finder_(monitor.domain(), monitor.stage(), monitor.variables(),
                monitor.problem().state_fields()) {}

  void measure(const State& state, std::span<DiagnosticsRow> rows) override {
    for (std::size_t member = 0; const double amount : finder_.amounts(state, monitor_.clock()))
      rows[member++][vortex_column(monitor_.problem().dimensions)] = amount;
  }

  // A time that is already listed keeps its vortices, unless a stationary stage replaces them.
  void write_at_snapshot(RunFiles& files) override {
    const double time = monitor_.clock().time;
    io::SeriesLength& listed = files.summary.vortices;
    if (listed.has(time) && !monitor_.stage().is_stationary()) return;
    const std::vector<Vortex> vortices = finder_.list(monitor_.state(), monitor_.clock());
    monitor_.domain().ranks().on_root([&] {
      if (listed.has(time)) files.vortices->drop_from(time);
      files.vortices->append(time, vortices);
    });
    listed = listed.with(time);
  }

 private:
  StageMonitor& monitor_;
  VortexFinder finder_;
};

}  // namespace

std::unique_ptr<Observer> make_vortex_observer(StageMonitor& monitor) {
  return std::make_unique<VortexObserver>(monitor);
}

}  // namespace quench::app

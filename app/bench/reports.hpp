// The kinds of report that `quench bench` makes of a case. Each prints its lines of the table, and
// returns its entry for --json.
#pragma once

#include <map>

#include "app/bench/cases.hpp"
#include "app/setup/hardware.hpp"
#include "app/setup/log.hpp"
#include "io/file/json.hpp"
#include "kernels/workload.hpp"

namespace quench::app {

// Times a step on one rank beside its baseline, and places it on the roofline.
class StepReport {
 public:
  // A GPU's step is also compared with a step on `cpu`.
  StepReport(const Hardware& cpu, Log& log) : cpu_(cpu), log_(log) {}

  static std::string heading();
  io::Json measure(const BenchCase& bench, const Hardware& hardware);

 private:
  const Hardware& cpu_;
  Log& log_;
  std::map<std::pair<const Backend*, Precision>, Workload> ceilings_;
};

// Throws an InputError unless StepReport has a baseline for the case on that kind of device.
void require_baseline(const BenchCase& bench, bool on_gpu);

// Times the case as a real stage, without frames and then with them, in a temporary folder within
// the working directory.
io::Json bench_frames(const BenchCase& bench, const Hardware& hardware, Log& log);

// Collective. Times the case's step on 1, 2, 4 and so on of the ranks, and on all of them, while
// the others sleep. Only the root's result is complete.
io::Json bench_scaling(const BenchCase& bench, const Hardware& hardware, const Communicator& world,
                       const TransportOptions& transport, Log& log);

// Times a step of all members of an ensemble.
io::Json bench_ensemble(const BenchCase& bench, Backend& backend, Log& log);

}  // namespace quench::app

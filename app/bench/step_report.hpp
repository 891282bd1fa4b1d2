// One case's step on one rank: its time beside its yardsticks, and what limits it.
#pragma once

#include <map>

#include "app/bench/cases.hpp"
#include "app/setup/hardware.hpp"
#include "app/setup/log.hpp"
#include "io/file/json.hpp"
#include "kernels/workload.hpp"

namespace quench::app {

class StepReport {
 public:
  // A GPU's step is also held against `cpu`.
  StepReport(const Hardware& cpu, Log& log) : cpu_(cpu), log_(log) {}

  static std::string heading();
  io::Json measure(const BenchCase& bench, const Hardware& hardware);

 private:
  const Workload& ceilings(Backend& backend, Precision precision);
  [[nodiscard]] double points_a_second_on_cpu(const BenchCase& bench) const;

  const Hardware& cpu_;
  Log& log_;
  std::map<std::pair<const Backend*, Precision>, Workload> ceilings_;
};

}  // namespace quench::app

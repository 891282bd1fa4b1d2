// Reports the time of a step on one rank, its baseline, and what limits it.
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "app/bench/baselines.hpp"
#include "app/bench/ceilings.hpp"
#include "app/bench/energy.hpp"
#include "app/bench/reports.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/equations/problem.hpp"
#include "solvers/heat/core/problem.hpp"

namespace quench::app {
namespace {

struct BaselineTiming {
  const char* name;
  Timing step;
};

// The baseline is a conventional implementation, or else Quench's own without its fusion of steps
// or stages. require_baseline follows the same choice.
BaselineTiming time_baseline(const BenchCase& bench, Backend& backend) {
  if (const auto* problem = dynamic_cast<const heat::HeatProblem*>(bench.deck.problem.get())) {
    if (!backend.is_gpu()) return {"loop", time_heat_loop(problem->grid(), backend)};
    heat::HeatProblem unblocked = *problem;
    unblocked.execution.max_fused_steps = 1;
    return {"1-step", time_steps(unblocked, backend)};
  }
  const auto* own = dynamic_cast<const equations::EquationsProblem*>(bench.deck.problem.get());
  {
    const Problem& plain = *bench.plain.problem;
    Simulation simulation(plain, backend);
    simulation.start();
    const std::vector<Field*> fields = simulation.stepper().state().fields;
    if (own == nullptr && backend.is_gpu())
      return {"cuFFT", time_cufft_step(plain, simulation.domain(), *fields.front())};
    if (own == nullptr) return {"FFTW", time_fftw_step(plain, backend, *fields.front())};
    if (const auto by_hand = make_gray_scott(plain, simulation.domain(), fields))
      return {"hand", time_repeated(backend, by_hand)};
  }
  equations::EquationsProblem unfused = *own;
  unfused.execution.max_fused_steps = 1;
  unfused.models.front().method = equations::Method::kStencil;
  return {"4-pass", time_steps(unfused, backend)};
}

double points_of(const BenchCase& bench) {
  return static_cast<double>(bench.deck.problem->grid().whole().points());
}

// The case is shrunk to a grid small enough for a few cores to finish soon.
double points_per_second_on_cpu(const BenchCase& bench, Backend& cpu) {
  constexpr Index kMostPoints = Index{1} << 21;
  constexpr int kBatches = 1;
  const BenchCase smaller = make_case(bench.name, 1, kMostPoints);
  return points_of(smaller) / time_steps(*smaller.deck.problem, cpu, kBatches).median;
}

// Names what limits a step that reaches these shares of the two ceilings. If it reaches half of
// neither, the limit is latency.
const char* limit_of(double memory_share, double arithmetic_share) {
  if (std::max(memory_share, arithmetic_share) < 0.5) return "latency";
  return memory_share >= arithmetic_share ? "memory" : "arithmetic";
}

}  // namespace

void require_baseline(const BenchCase& bench, bool on_gpu) {
  const Problem& problem = *bench.deck.problem;
  if (!on_gpu && problem.precision == Precision::kSingle &&
      dynamic_cast<const equations::EquationsProblem*>(&problem) == nullptr)
    throw InputError(bench.name + ": the CPU's baseline is in double precision only");
}

std::string StepReport::heading() {
  return fmt::format("{:<30}{:>10}{:>8}{:>17}{:>7}{:>8}{:>10}{:>8}{:>7}  {:<11}{:>9}{:>10}", "case",
                     "ms a step", "spread", "baseline's ms", "ratio", "copies", "Gpoint/s",
                     "memory", "arith", "limit", "over CPU", "J a step");
}

io::Json StepReport::measure(const BenchCase& bench, const Hardware& hardware) {
  Backend& backend = *hardware.backend;
  const Problem& problem = *bench.deck.problem;
  const auto [known, is_new] = ceilings_.try_emplace({&backend, problem.precision});
  if (is_new) known->second = measure_ceilings(backend, problem.precision);
  const Workload& most = known->second;
  const Timing copy = time_copy(backend, {problem.state_count().complex > 0, problem.precision},
                                problem.grid().points);
  const BaselineTiming baseline = time_baseline(bench, backend);
  backend.release_scratch();

  Simulation simulation(problem, backend);
  simulation.start();
  const Timing step = time_steps(simulation);
  const Workload work = work_of_step(simulation);
  std::optional<double> joules;
  std::optional<double> over_cpu;
  if (hardware.gpu) {
    constexpr double kBurstSeconds = 0.01;
    const Index steps =
        4 * (1 + static_cast<Index>(kBurstSeconds * share_of_step(simulation.stepper()) /
                                    step.median / 4));
    joules = watts_during(*hardware.gpu, backend, [&] { simulation.stepper().advance(steps); });
    if (joules) *joules *= step.median;
    over_cpu = points_of(bench) / step.median / points_per_second_on_cpu(bench, *cpu_.backend);
  }

  const double ratio = baseline.step.median / step.median;
  const double memory = work.bytes / step.median / most.bytes;
  const double arithmetic = work.operations / step.median / most.operations;
  log_.say(
      fmt::format("{:<30}{:>10.4g}{:>7.1f}%{:>10.4g} "
                  "{:<6}{:>7.2f}{:>8.2f}{:>10.3g}{:>7.0f}%{:>6.0f}%  {:<11}{:>9}{:>10}",
                  bench.name, 1e3 * step.median, 100 * (step.most - step.least) / step.median,
                  1e3 * baseline.step.median, baseline.name, ratio, step.median / copy.median,
                  1e-9 * points_of(bench) / step.median, 100 * memory, 100 * arithmetic,
                  limit_of(memory, arithmetic), over_cpu ? fmt::format("{:.0f}", *over_cpu) : "-",
                  joules ? fmt::format("{:.3g}", *joules) : "-"));
  io::Json result{{"step_seconds", to_json(step)},
                  {"baseline", baseline.name},
                  {"baseline_seconds", to_json(baseline.step)},
                  {"copy_seconds", to_json(copy)},
                  {"ratio", ratio},
                  {"points_per_second", points_of(bench) / step.median},
                  {"memory_share", memory},
                  {"arithmetic_share", arithmetic},
                  {"limit", limit_of(memory, arithmetic)}};
  if (over_cpu) result["speedup_over_cpu"] = *over_cpu;
  if (joules) result["joules_per_step"] = *joules;
  return result;
}

}  // namespace quench::app

// `quench bench`: validates the cases, tunes them if asked, and gives each to its kind of report.
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "app/bench/reports.hpp"
#include "app/bench/timing.hpp"
#include "app/bench/tuner.hpp"
#include "app/cli/commands.hpp"
#include "app/setup/format.hpp"
#include "app/setup/output_schedule.hpp"
#include "app/setup/resource_estimate.hpp"
#include "app/setup/tuning_file.hpp"
#include "io/file/files.hpp"
#include "io/file/version.hpp"
#include "solvers/base/errors.hpp"

namespace quench::app {
namespace {

// Times stationary stages from nothing to the last result, including the initial guess.
io::Json bench_solve(const BenchCase& bench, Backend& backend, Log& log) {
  Index iterations = 0;
  const auto solve = [&] {
    const Stopwatch stopwatch;
    Simulation simulation(*bench.deck.problem, backend);
    for (simulation.start();; simulation.next_stage()) {
      Stepper& stepper = simulation.stepper();
      stepper.advance(simulation.stage().stationary().max_iterations);
      stepper.conclude(stepper.diagnose(stepper.state()));
      iterations = stepper.step();
      if (simulation.stage_index() + 1 == bench.deck.problem->stages.size()) break;
    }
    return stopwatch.seconds();
  };
  if (backend.is_gpu()) solve();  // The first solve compiles the kernels.
  const double seconds = solve();
  log.say(fmt::format("{:<30}{:>10.4g} for the whole solve, {}", bench.name, 1e3 * seconds,
                      counted(iterations, "iteration")));
  return io::Json{{"solve_seconds", seconds}, {"iterations", iterations}};
}

// Times a stage from nothing to its end, with its rows of diagnostics. On a GPU, the first row
// of an earlier run compiles the kernels.
io::Json bench_run(const BenchCase& bench, Backend& backend, Log& log) {
  Index steps = 0;
  const auto run = [&](double share) {
    const Stopwatch stopwatch;
    Simulation simulation(*bench.deck.problem, backend);
    simulation.start();
    Stepper& stepper = simulation.stepper();
    const Schedule rows = Schedule::of_diagnostics(simulation.stage());
    while (stepper.position() < share * simulation.stage().end()) {
      simulation.advance_to(rows.next_after(stepper.position()));
      stepper.diagnose(stepper.state());
    }
    steps = stepper.step();
    return stopwatch.seconds();
  };
  constexpr double kShareThatCompiles = 0.01;
  if (backend.is_gpu()) run(kShareThatCompiles);
  const double seconds = run(1);
  log.say(fmt::format("{:<30}{:>10.4g} for the whole run, {}", bench.name, 1e3 * seconds,
                      counted(steps, "step")));
  return io::Json{{"run_seconds", seconds}, {"steps", steps}};
}

io::Json bench_alone(const BenchCase& bench, const Hardware& hardware, StepReport& report,
                     Log& log) {
  hardware.backend->release_scratch();
  if (ResourceEstimate(bench.deck, 1).memory_shortage(hardware)) {
    log.say(fmt::format("{:<30} skipped: it does not fit in memory", bench.name));
    return {};
  }
  if (bench.deck.ensemble) return bench_ensemble(bench, *hardware.backend, log);
  if (bench.writes_frames) return bench_frames(bench, hardware, log);
  if (bench.deck.problem->stages.front().is_stationary())
    return bench_solve(bench, *hardware.backend, log);
  if (bench.is_timed_whole) return bench_run(bench, *hardware.backend, log);
  cuda::Tuning* const tuning = hardware.tuning();
  if (tuning != nullptr && !bench.rows.empty()) tuning->choices[cuda::kRowsTopic] = bench.rows;
  io::Json result = report.measure(bench, hardware);
  if (tuning != nullptr) tuning->choices.erase(cuda::kRowsTopic);
  return result;
}

void tune(std::span<const BenchCase> cases, const Hardware& hardware, Log& log) {
  constexpr int kBatches = 3;
  cuda::Tuning& tuning = *hardware.tuning();
  std::set<std::string> settled;
  for (const BenchCase& bench : cases) {
    const Problem& problem = *bench.deck.problem;
    if (bench.cpu || bench.writes_frames || bench.is_timed_whole || bench.deck.ensemble ||
        ResourceEstimate(bench.deck, 1).memory_shortage(hardware)) {
      continue;
    }
    log.say("Tuning " + bench.name);
    search_options(
        tuning, settled, [&] { return time_steps(problem, *hardware.backend, kBatches).median; },
        log);
    write_tuning(tuning_path(), hardware.gpu.value().name, tuning.choices);
  }
  log.say("The choices are in " + tuning_path().string());
}

// Also tries to write the tuning file, so that no search is made in vain.
void require_tunable(const Hardware& hardware, int ranks) {
  if (ranks > 1) throw InputError("--tune: it times one rank; start it without mpirun");
  if (!hardware.gpu)
    throw InputError("--tune: only GPU kernels are tuned, and this is the " +
                     hardware.description());
  if (tuning_path().empty())
    throw InputError("--tune: set QUENCH_TUNING to the file for the results");
  try {
    write_tuning(tuning_path(), hardware.gpu->name, hardware.tuning()->choices);
  } catch (const std::runtime_error& error) {
    throw InputError(fmt::format("--tune: {}: {}", tuning_path().string(), error.what()));
  }
}

void require_runnable(const BenchCase& bench, bool has_gpu, int ranks) {
  const bool is_stationary = bench.deck.problem->stages.front().is_stationary();
  if (is_stationary && bench.writes_frames)
    throw InputError(bench.name + ": a solve writes no series");
  if (bench.deck.ensemble && (bench.is_timed_whole || bench.writes_frames))
    throw InputError(bench.name + ": an ensemble is timed by its steps alone");
  if (ranks > 1 && (bench.is_timed_whole || bench.writes_frames || bench.deck.ensemble)) {
    throw InputError(bench.name + ": this case times one rank; start it without mpirun");
  }
  if (ranks == 1 && bench.weak) throw InputError(bench.name + ": this case needs mpirun");
  if (ranks == 1 && !bench.is_timed_whole && !bench.writes_frames)
    require_baseline(bench, has_gpu && !bench.cpu);
}

}  // namespace

void bench_command(const Options& options, const Communicator& world, Log& log) {
  const Hardware chosen = claim_hardware(world, options.device, options.fft);
  const Hardware cpu = claim_hardware(world, DeviceOption::kCpu, options.fft);
  const bool has_gpu = chosen.backend->is_gpu();
  std::vector<BenchCase> cases;
  for (const std::string& name :
       options.cases.empty() ? default_cases(has_gpu, world.size()) : options.cases) {
    require_runnable(cases.emplace_back(make_case(name)), has_gpu, world.size());
  }
  require_json_directory(options, world);

  if (options.tune) require_tunable(chosen, world.size());

  log.say(fmt::format("Quench {} on {}", io::kVersion, chosen.description()));
  log.warn_all(chosen.warnings);
  if (options.tune) tune(cases, chosen, log);
  if (world.size() == 1) log.say(StepReport::heading());
  StepReport report(cpu, log);
  io::Json results = io::Json::array();
  for (const BenchCase& bench : cases) {
    const Hardware& hardware = bench.cpu ? cpu : chosen;
    io::Json result = world.size() == 1
                          ? bench_alone(bench, hardware, report, log)
                          : bench_scaling(bench, hardware, world, options.transport, log);
    if (result.empty()) continue;
    result["case"] = bench.name;
    result["device"] = hardware.backend->description();
    results.push_back(std::move(result));
  }
  if (options.json.empty()) return;
  const io::Json all{
      {"format", io::kFileFormat}, {"version", io::kVersion}, {"cases", std::move(results)}};
  world.on_root([&] { io::write_atomically(options.json, io::print_json(all)); });
}

}  // namespace quench::app

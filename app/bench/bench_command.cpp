#include <fmt/core.h>

#include "app/bench/baselines.hpp"
#include "app/bench/cases.hpp"
#include "app/bench/output_cost.hpp"
#include "app/bench/scaling.hpp"
#include "app/bench/timing.hpp"
#include "app/commands.hpp"
#include "app/plan.hpp"
#include "app/units.hpp"
#include "io/files.hpp"
#include "io/version.hpp"
#include "solvers/equations/problem.hpp"
#include "solvers/errors.hpp"
#include "solvers/heat/problem.hpp"

namespace quench::app {
namespace {

Timing time_copy(const Problem& problem, Backend& backend) {
  const Index bytes = problem.field_type(0).bytes(problem.grid().points);
  const std::array memory{backend.allocate(bytes), backend.allocate(bytes)};
  const PointwiseSpec fill{.arrays = {problem.field_type(0)},
                           .outputs = {{0, formula::Expr::draw(1)}}};
  const View source = View::dense(memory[0].get(), problem.field_type(0), problem.grid().points);
  backend.prepare(fill)->run({problem.grid().whole(), {&source, 1}, {}});
  return time_repeated(backend, [&](Index copies) {
    for (; copies > 0; --copies) backend.copy(memory[1].get(), memory[0].get(), bytes);
  });
}

struct Yardstick {
  const char* name;
  Timing step;
};

Yardstick time_baseline(const BenchCase& bench, Backend& backend) {
  const auto time = [&](const std::unique_ptr<Baseline>& baseline) {
    return time_repeated(backend, [&](Index steps) { baseline->advance(steps); });
  };
  if (const auto* problem = dynamic_cast<const heat::HeatProblem*>(bench.deck.problem.get())) {
    if (!backend.is_gpu()) return {"loop", time(make_heat_loop(problem->grid()))};
    heat::HeatProblem unblocked = *problem;
    unblocked.deepest_blocking = 1;
    return {"1-step", time_steps(Subject(unblocked, backend))};
  }
  if (const auto* own =
          dynamic_cast<const equations::EquationsProblem*>(bench.deck.problem.get())) {
    {
      Subject subject(*bench.plain.problem, backend);
      const auto by_hand =
          make_gray_scott(*bench.plain.problem, subject.domain, subject.stepper->state().fields);
      if (by_hand) return {"hand", time(by_hand)};
    }
    equations::EquationsProblem unfused = *own;
    unfused.most_stages_in_pass = 1;
    unfused.models.front().method = equations::Method::kStencil;
    return {"4-pass", time_steps(Subject(unfused, backend))};
  }
  const Problem& problem = *bench.plain.problem;
  Subject subject(problem, backend);
  Field& psi = *subject.stepper->state().fields.front();
  if (backend.is_gpu()) return {"cuFFT", time(make_cufft_step(problem, subject.domain, psi))};
  return {"FFTW", time(make_fftw_step(problem, psi))};
}

io::JsonObject bench_steps(const BenchCase& bench, Backend& backend, Log& log) {
  const Timing copy = time_copy(*bench.deck.problem, backend);
  const Yardstick baseline = time_baseline(bench, backend);
  const Timing step = time_steps(Subject(*bench.deck.problem, backend));

  const double ratio = baseline.step.median / step.median;
  log.say(fmt::format("{:<30}{:>10.4g}{:>7.1f}%{:>10.4g} {:<6}{:>7.2f}{:>10.4g}{:>8.2f}",
                      bench.name, 1e3 * step.median, 100 * (step.most - step.least) / step.median,
                      1e3 * baseline.step.median, baseline.name, ratio, 1e3 * copy.median,
                      step.median / copy.median));
  return io::JsonObject{{"step_seconds", to_json(step)},
                        {"baseline", baseline.name},
                        {"baseline_seconds", to_json(baseline.step)},
                        {"copy_seconds", to_json(copy)},
                        {"ratio", ratio}};
}

// From nothing to the converged state, the first guess included.
io::JsonObject bench_solve(const BenchCase& bench, Backend& backend, Log& log) {
  Index iterations = 0;
  const auto solve = [&] {
    const Stopwatch watch;
    const Subject subject(*bench.deck.problem, backend);
    subject.stepper->advance(bench.deck.problem->stages.front().max_iterations);
    subject.stepper->conclude(subject.stepper->diagnose(subject.stepper->state()));
    iterations = subject.stepper->step();
    return watch.seconds();
  };
  if (backend.is_gpu()) solve();  // compiles the kernels
  const double seconds = solve();
  log.say(fmt::format("{:<30}{:>10.4g} for the whole solve, {}", bench.name, 1e3 * seconds,
                      counted(iterations, "iteration")));
  return io::JsonObject{{"solve_seconds", seconds}, {"iterations", iterations}};
}

io::JsonObject bench_alone(const BenchCase& bench, const Hardware& hardware, Log& log) {
  if (Plan(bench.deck, 1).memory_shortage(hardware)) {
    log.say(fmt::format("{:<30} skipped: it does not fit in memory", bench.name));
    return {};
  }
  if (bench.writes_frames) return bench_frames(bench, hardware, log);
  const bool is_solve = bench.deck.problem->stages.front().is_solve();
  return (is_solve ? bench_solve : bench_steps)(bench, *hardware.backend, log);
}

void require_runnable(const BenchCase& bench, bool has_gpu, int ranks) {
  const Problem& problem = *bench.deck.problem;
  const bool is_solve = problem.stages.front().is_solve();
  if (is_solve && bench.writes_frames) throw InputError(bench.name + ": a solve writes no series");
  if (ranks > 1 && (is_solve || bench.writes_frames)) {
    throw InputError(bench.name + ": this case times one rank; start it without mpirun");
  }
  if (ranks == 1 && bench.weak) throw InputError(bench.name + ": this case needs mpirun");
  if (ranks == 1 && problem.precision == Precision::kSingle && (bench.cpu || !has_gpu)) {
    throw InputError(bench.name + ": the CPU's baseline is in double precision only");
  }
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
  world.on_root([&] {
    if (options.json.empty() || is_directory(absolute(options.json).parent_path())) return;
    throw InputError(fmt::format("--json {}: there is no such directory", options.json.string()));
  });

  log.say(fmt::format("Quench {} on {}", io::kVersion, chosen.description()));
  if (world.size() == 1) {
    log.say(fmt::format("{:<30}{:>10}{:>8}{:>17}{:>7}{:>10}{:>8}", "case", "ms a step", "spread",
                        "baseline's ms", "ratio", "copy's ms", "copies"));
  }
  io::JsonList results;
  for (const BenchCase& bench : cases) {
    const Hardware& hardware = bench.cpu ? cpu : chosen;
    io::JsonObject result = world.size() == 1
                                ? bench_alone(bench, hardware, log)
                                : bench_scaling(bench, hardware, world, options.transport, log);
    if (result.empty()) continue;
    result.insert("case", bench.name);
    result.insert("device", hardware.backend->description());
    results.push_back(std::move(result));
  }
  if (options.json.empty()) return;
  const io::JsonObject all{
      {"format", io::kFileFormat}, {"version", io::kVersion}, {"cases", std::move(results)}};
  world.on_root([&] { io::write_whole(options.json, io::print_json(all)); });
}

}  // namespace quench::app

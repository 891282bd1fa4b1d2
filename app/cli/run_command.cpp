// `quench run`: checks all that it can, only then claims the run directory, and runs a Job.
#include <fmt/format.h>

#include "app/cli/commands.hpp"
#include "app/driver/job.hpp"
#include "app/driver/preflight.hpp"
#include "app/driver/resume.hpp"
#include "app/ensemble/ensemble_job.hpp"
#include "io/deck/resume_check.hpp"
#include "io/run/run_directory.hpp"

namespace quench::app {
namespace {

constexpr int kStoppedEarly = 75;  // EX_TEMPFAIL
constexpr Index kMostEarlyNoisePoints = Index{1} << 22;

io::RunDirectory::Earlier treatment_of_earlier_run(const Options& options) {
  using enum io::RunDirectory::Earlier;
  if (options.resume) return kResume;
  return options.overwrite ? kOverwrite : kRefuse;
}

// A run that has passed the checks of its deck, its directory and its hardware.
struct CheckedRun {
  const Options& options;
  const io::Deck& deck;
  const Communicator& ranks;
  Log& log;
  std::optional<io::RunDirectory>& directory;  // Only the root has it.
  const ResumePlan& plan;
  const io::InputChecksums& inputs;
  const Hardware& hardware;
  const std::optional<io::RestartPoint>& point = plan.point;

  // Claiming the directory is the first change to any file.
  [[nodiscard]] JobInputs claim_directory() const {
    ranks.on_root([&] {
      if (point) {
        io::File file = directory->claim_to_resume(std::ssize(point->summary.stages),
                                                   plan.superseded, plan.damaged);
        if (point->is_checkpoint || deck.ensemble) directory->remove_summary();
        log.copy_to(std::move(file));
      } else if (std::optional<io::File> file = directory->claim_afresh()) {
        log.copy_to(*std::move(file));
      }
    });
    io::Summary earlier = point ? point->summary : io::Summary{};
    io::InputChecksums all = inputs;
    all.merge(earlier.inputs);  // The earlier job may have read a file that is now gone.
    earlier.inputs = std::move(all);
    return {deck, options, hardware.queue_bytes, log, std::move(earlier)};
  }

  [[nodiscard]] bool run_alone() const {
    Simulation simulation(*deck.problem, *hardware.backend, ranks, options.transport,
                          point ? point->summary.stages.size() - 1 : 0);
    announce_ranks(options, simulation.domain(), hardware, log);
    const SamplingValues sampling =
        point ? resume_checked(simulation, *point, log) : start_checked(simulation, log);
    if (const auto unfused = unfused_sweep_warning(*hardware.backend);
        unfused && options.fft == FftOption::kFused)
      throw InputError(fmt::format("--fft fused: {}. Use --fft auto", unfused->text));

    Job job(simulation, claim_directory(), sampling);
    if (point && !point->is_checkpoint) {
      // The state file may not stay usable: one of format 1 needs summary.json, and an extended
      // stage replaces its own. A checkpoint takes its place.
      job.recorder().write_checkpoint_between_stages(simulation.solver());
      ranks.on_root([&] { directory->remove_summary(); });
    }
    if (point && !simulation.is_resumed() && (point->is_checkpoint || simulation.finished()))
      job.recorder().complete_stage(simulation.solver());
    return job.run();
  }

  [[nodiscard]] bool run_ensemble() const {
    log.warn_all(hardware.warnings);
    ranks.on_root([&] {
      if (const auto shortage = shortage_for_frames(deck)) throw InputError(*shortage);
    });
    if (point) require_resumable_members(deck, *point, ranks);
    const CheckedEnsemble checked = check_combinations(deck, *hardware.backend, ranks, log);
    if (!point) check_first_member(deck, *hardware.backend, ranks);
    return EnsembleJob(claim_directory(), *hardware.backend, ranks, point, checked).run();
  }
};

int run(const Options& options, const io::Deck& deck, const ResourceEstimate& estimate,
        const Communicator& ranks, Log& log) {
  std::optional<io::RunDirectory> directory;
  ranks.on_root([&] { directory.emplace(options.output, treatment_of_earlier_run(options)); });
  const io::InputChecksums inputs = io::checksums_of_inputs(deck, ranks);
  const ResumePlan plan =
      options.resume ? plan_resume(deck, inputs, options.output, ranks, log) : ResumePlan{};
  if (plan.is_finished) {
    log.say(fmt::format("The run in {} has finished, and the deck goes no further.",
                        options.output.string()));
    return 0;
  }
  if (plan.point && plan.point->summary.ensemble.has_value() != deck.ensemble.has_value()) {
    throw InputError(
        fmt::format("ensemble: the run began {} this section. To start again, use --overwrite",
                    deck.ensemble ? "without" : "with"));
  }
  if (!plan.point) ranks.on_root([&] { directory->protect(deck.input_files); });

  const Hardware hardware = claim_hardware(ranks, options.device, options.fft);
  ranks.run_or_fail_together([&] {
    if (const auto shortage = estimate.memory_shortage(hardware)) throw InputError(*shortage);
  });
  announce(options, deck, estimate, hardware, log);
  if (!plan.point && options.resume)
    log.say("There is nothing to go on from, so the run starts afresh.");
  // A large noise(k_max) is made only now that the run is known to fit in memory.
  const std::optional<io::Deck> whole =
      deck.has_coarser_noise ? std::optional(load_deck(options, ranks)) : std::nullopt;
  const CheckedRun checked{options, whole ? *whole : deck, ranks, log, directory, plan, inputs,
                           hardware};
  const bool has_finished = deck.ensemble ? checked.run_ensemble() : checked.run_alone();
  return has_finished ? 0 : kStoppedEarly;
}

}  // namespace

int run_command(const Options& options, const Communicator& world, Log& log) {
  const io::Deck deck = load_deck(options, world, kMostEarlyNoisePoints);
  const ResourceEstimate estimate(deck, world.size());
  int status = 0;
  if (const std::optional<Communicator> active = world.first(estimate.ranks()))
    status = log.reporting_failure([&] { return run(options, deck, estimate, *active, log); });
  return world.await_root(status);
}

}  // namespace quench::app

#include <fmt/format.h>

#include "app/cli/commands.hpp"
#include "app/driver/restore.hpp"
#include "app/driver/resume.hpp"
#include "app/driver/time_loop.hpp"
#include "io/deck/resume_check.hpp"
#include "io/run/run_directory.hpp"
#include "solvers/base/errors.hpp"

namespace quench::app {
namespace {

constexpr int kStoppedEarly = 75;  // EX_TEMPFAIL

io::RunDirectory::Earlier treatment_of_earlier_run(const Options& options) {
  using enum io::RunDirectory::Earlier;
  if (options.resume) return kResume;
  return options.overwrite ? kOverwrite : kRefuse;
}

std::optional<io::File> claim(io::RunDirectory& directory, const ResumePlan& resumption) {
  if (!resumption.point) return directory.claim_afresh();
  io::File log = directory.claim_to_resume(std::ssize(resumption.point->summary.stages),
                                           resumption.superseded, resumption.damaged);
  if (resumption.point->is_checkpoint) directory.remove_summary();
  return log;
}

void report_end(const Job& job, const std::filesystem::path& output) {
  if (!job.watch.stopped_by().empty()) {
    job.log.say(
        fmt::format("Stopped by {}. Run again with --resume to go on.", job.watch.stopped_by()));
    return;
  }
  const std::optional<std::filesystem::path> index = job.recorder.series().main_index();
  job.log.say(fmt::format("Finished. The results are in {}{}", output.string(),
                          index ? fmt::format("; open {} in ParaView.", index->string()) : ""));
}

// One job's work, a domain at a time. Each gives the point from which the next goes on, as a job
// that resumed there would, and has given back its memory by then.
struct Simulation {
  using Handover = std::optional<io::RestartPoint>;

  Handover first(const ResourceEstimate& plan, const ResumePlan& resumption,
                 io::InputChecksums inputs, std::optional<io::RunDirectory>& directory) {
    const std::optional<io::RestartPoint>& point = resumption.point;
    Domain domain = domain_for(point ? point->summary.stages.size() - 1 : 0);
    announce(options, deck, plan, hardware, log);
    announce_ranks(options, domain, hardware, log);
    if (options.resume && !point)
      log.say("There is nothing to go on from, so the run starts afresh.");
    RunState started = point ? restore(*deck.problem, *point, domain, log)
                             : start_checked(*deck.problem, domain, log);
    if (const auto crowded = crowded_sweeps(domain.backend());
        crowded && options.fft == FftOption::kFused) {
      throw InputError(fmt::format("--fft fused: {}. Use --fft auto", crowded->text));
    }

    ranks.on_root([&] {
      if (std::optional<io::File> file = claim(*directory, resumption))
        log.copy_to(*std::move(file));
    });
    io::Summary earlier = point ? point->summary : io::Summary{};
    inputs.merge(earlier.inputs);  // which knows an initial file that has since been deleted
    earlier.inputs = std::move(inputs);
    Recorder recorder(deck, domain, files.emplace(deck, ranks, options.output, log, earlier), log,
                      hardware.queue_bytes, earlier);
    if (point && !point->is_checkpoint) {
      // A state of format 1 is of no use without summary.json, and a longer stage replaces its own.
      recorder.write_checkpoint_between_stages(*started.solver);
      ranks.on_root([&] { directory->remove_summary(); });
    }
    const bool ends_run = started.stage == deck.problem->stages.size();
    if (point && !started.start_point && (point->is_checkpoint || ends_run))
      recorder.complete_stage(*started.solver);
    return drive_to_an_end(domain, recorder, [&] { return std::move(started); });
  }

  Handover next(const io::RestartPoint& point) {
    hardware.backend->release_scratch();
    Domain domain = domain_for(point.summary.stages.size());
    Recorder recorder(deck, domain, files.value(), log, hardware.queue_bytes, point.summary);
    return drive_to_an_end(domain, recorder,
                           [&] { return take_over(*deck.problem, point, domain, log); });
  }

  [[nodiscard]] Domain domain_for(std::size_t stage) const {
    return deck.problem->domain_on(*hardware.backend, ranks, options.transport, stage);
  }

  // A failed run keeps the frames that were on their way, and says why it ended.
  Handover drive_to_an_end(Domain& domain, Recorder& recorder,
                           const std::function<RunState()>& start) {
    const Job job{*deck.problem, domain, recorder, watch, log, options.quiet};
    try {
      if (Handover handover = drive(job, start())) return handover;
      recorder.note_end(watch.stopped_by());
    } catch (const SharedError& error) {
      try {
        recorder.series().flush();
      } catch (const SharedError&) {  // NOLINT(bugprone-empty-catch): the first failure is the news
      }
      recorder.note_failure(error.what(), error.failure());
      throw;
    } catch (const std::exception& error) {
      recorder.note_failure(error.what(), Failure::kSystem);
      throw;
    }
    report_end(job, options.output);
    return std::nullopt;
  }

  const Options& options;
  const io::Deck& deck;
  const Hardware& hardware;
  const Communicator& ranks;
  Log& log;
  StopPolicy watch{options, deck, ranks};
  std::optional<RunFiles> files{};
};

int run(const Options& options, const io::Deck& deck, const ResourceEstimate& plan,
        const Communicator& ranks, Log& log) {
  std::optional<io::RunDirectory> directory;  // on the root
  ranks.on_root([&] { directory.emplace(options.output, treatment_of_earlier_run(options)); });
  const io::InputChecksums inputs = io::checksums_of_inputs(deck, ranks);
  const ResumePlan resumption =
      options.resume ? find_resumption(deck, inputs, options.output, ranks, log) : ResumePlan{};
  if (resumption.is_finished) {
    log.say(fmt::format("The run in {} has finished, and the deck goes no further.",
                        options.output.string()));
    return 0;
  }
  if (!resumption.point) ranks.on_root([&] { directory->protect(deck.input_files); });

  const Hardware hardware = claim_hardware(ranks, options.device, options.fft);
  ranks.run_or_fail_together([&] {
    if (const auto shortage = plan.memory_shortage(hardware)) throw InputError(*shortage);
  });
  Simulation runs{options, deck, hardware, ranks, log};
  Simulation::Handover handover = runs.first(plan, resumption, inputs, directory);
  while (handover) handover = runs.next(*handover);
  return runs.watch.stopped_by().empty() ? 0 : kStoppedEarly;
}

}  // namespace

int run_command(const Options& options, const Communicator& world, Log& log) {
  const io::Deck deck = load_deck(options, world);
  const ResourceEstimate plan(deck, world.size());
  int status = 0;
  if (const std::optional<Communicator> active = world.first(plan.ranks())) {
    status = log.reporting_failure([&] { return run(options, deck, plan, *active, log); });
  }
  return world.await_root(status);
}

}  // namespace quench::app

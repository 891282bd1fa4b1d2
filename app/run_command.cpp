#include <fmt/core.h>

#include "app/commands.hpp"
#include "app/driver.hpp"
#include "app/resumption.hpp"
#include "io/run_directory.hpp"
#include "solvers/errors.hpp"

namespace quench::app {
namespace {

constexpr int kStoppedEarly = 75;  // EX_TEMPFAIL

io::RunDirectory::Earlier treatment_of_earlier_run(const Options& options) {
  using enum io::RunDirectory::Earlier;
  if (options.resume) return kResume;
  return options.overwrite ? kOverwrite : kRefuse;
}

io::File claim(io::RunDirectory& directory, const Resumption& resumption) {
  if (!resumption.point) return directory.claim_afresh();
  if (resumption.point->is_checkpoint) directory.remove_summary();
  return directory.claim_to_resume(std::ssize(resumption.point->summary.stages),
                                   resumption.damaged);
}

// A failed run keeps the frames that were on their way, and says why it ended.
std::optional<io::RestartPoint> drive_to_an_end(const Job& job,
                                                const std::function<Started()>& start) {
  try {
    std::optional<io::RestartPoint> handover = drive(job, start());
    if (!handover) job.recorder.note_end(job.watch.stopped_by());
    return handover;
  } catch (const SharedError& error) {
    try {
      job.recorder.series().flush();
    } catch (const SharedError&) {  // NOLINT(bugprone-empty-catch): the first failure is the news
    }
    job.recorder.note_failure(error.what());
    throw;
  } catch (const std::exception& error) {
    job.recorder.note_failure(error.what());
    throw;
  }
}

int report_end(const Job& job, const std::filesystem::path& output) {
  if (!job.watch.stopped_by().empty()) {
    job.log.say(
        fmt::format("Stopped by {}. Run again with --resume to go on.", job.watch.stopped_by()));
    return kStoppedEarly;
  }
  const std::optional<std::filesystem::path> index = job.recorder.series().main_index();
  job.log.say(fmt::format("Finished. The results are in {}{}", output.string(),
                          index ? fmt::format("; open {} in ParaView.", index->string()) : ""));
  return 0;
}

int run(const Options& options, const io::Deck& deck, const Plan& plan, const Communicator& ranks,
        Log& log) {
  const Problem& problem = *deck.problem;
  std::optional<io::RunDirectory> directory;  // on the root
  ranks.on_root([&] { directory.emplace(options.output, treatment_of_earlier_run(options)); });
  const Resumption resumption =
      options.resume ? find_resumption(deck, options.output, ranks, log) : Resumption{};
  if (resumption.is_finished) {
    log.say(fmt::format("The run in {} has finished, and the deck goes no further.",
                        options.output.string()));
    return 0;
  }
  const std::optional<io::RestartPoint>& point = resumption.point;
  if (!point) ranks.on_root([&] { directory->protect(deck.input_files); });

  const Hardware hardware = claim_hardware(ranks, options.device, options.fft);
  ranks.agree([&] {
    if (const auto shortage = plan.memory_shortage(hardware)) throw InputError(*shortage);
  });
  JobWatch watch(options, deck, ranks);
  std::optional<io::RestartPoint> handover;
  {
    Domain domain = problem.domain_on(*hardware.backend, ranks, options.transport,
                                      point ? point->summary.stages.size() - 1 : 0);
    announce(options, deck, plan, hardware, log);
    announce_ranks(options, domain, hardware, log);
    if (options.resume && !point) log.say("There is no checkpoint yet, so the run starts afresh.");
    Started started =
        point ? restore(problem, *point, domain, log) : start_checked(problem, domain, log);

    ranks.on_root([&] { log.copy_to(claim(*directory, resumption)); });
    Recorder recorder(deck, domain, options.output, log, hardware.queue_bytes,
                      point ? point->summary : io::Summary{});
    if (point && !point->is_checkpoint) {
      // A run that no longer counts as finished must have a checkpoint, or it would start afresh.
      recorder.write_checkpoint_between_stages(*started.solver);
      ranks.on_root([&] { directory->remove_summary(); });
    }
    if (point && point->is_checkpoint && !started.onset) recorder.complete_stage(*started.solver);
    const Job job{problem, domain, recorder, watch, log, options.quiet};
    handover = drive_to_an_end(job, [&] { return std::move(started); });
    if (!handover) return report_end(job, options.output);
  }
  // Each later grid goes on as a job would, once the one before has given back its memory.
  while (true) {
    Domain domain = problem.domain_on(*hardware.backend, ranks, options.transport,
                                      handover->summary.stages.size());
    Recorder recorder(deck, domain, options.output, log, hardware.queue_bytes, handover->summary);
    const Job job{problem, domain, recorder, watch, log, options.quiet};
    handover = drive_to_an_end(job, [&] { return take_over(problem, *handover, domain, log); });
    if (!handover) return report_end(job, options.output);
  }
}

}  // namespace

int run_command(const Options& options, const Communicator& world, Log& log) {
  const io::Deck deck = load_deck(options, world);
  const Plan plan(deck, world.size());
  int status = 0;
  if (const std::optional<Communicator> active = world.first(plan.ranks())) {
    status = log.reporting_failure([&] { return run(options, deck, plan, *active, log); });
  }
  return world.await_root(status);
}

}  // namespace quench::app

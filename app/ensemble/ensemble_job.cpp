#include "app/ensemble/ensemble_job.hpp"

#include <fmt/format.h>

#include "app/driver/resume.hpp"
#include "app/ensemble/legs.hpp"
#include "app/ensemble/member_files.hpp"
#include "app/ensemble/tables.hpp"
#include "app/setup/resource_estimate.hpp"
#include "io/deck/resume_check.hpp"
#include "io/run/run_directory.hpp"
#include "solvers/base/errors.hpp"

namespace quench::app {
namespace {

// The names of EnsembleJob::written_ and leg_end_ in a checkpoint.
constexpr const char* kWritten = "written";
constexpr const char* kLegEnd = "leg_end";

}  // namespace

void require_resumable_members(const io::Deck& deck, const io::RestartPoint& point,
                               const Communicator& ranks) {
  ranks.on_root([&] {
    if (point.numbers.contains(kLegEnd))
      io::require_same_output(deck, point.deck, point.summary.stages.size() - 1);
    if (!point.position.between_stages) return;
    const io::LayeredFile file(point.file);
    for (const NamedFormula& field : deck.problem->state_fields()) {
      if (file.arrays().contains(field.name)) continue;
      throw InputError(
          fmt::format("{}: the deck now uses {}, which the run has not kept from its start",
                      point.file.string(), field.name));
    }
  });
}

EnsembleJob::EnsembleJob(const JobInputs& inputs, Backend& backend, const Communicator& ranks,
                         const std::optional<io::RestartPoint>& point,
                         const CheckedEnsemble& checked)
    : RecordedJob(inputs, backend, ranks, checked.constants), sampling_(checked.sampling) {
  if (!point) return;
  const Problem& problem = *files_.deck.problem;
  index_ = point->summary.stages.size() - 1;
  source_ = {point->file, index_};
  if (!point->position.between_stages) {
    written_ = point->numbers.at(kWritten);
    if (point->numbers.contains(kLegEnd)) leg_end_ = point->numbers.at(kLegEnd);
  } else if (is_extended(problem, point->summary)) {
    const Stage& stage = problem.stages[index_];
    const double before = point->summary.stages.back().duration;
    written_ = stage.is_adaptive() ? before : std::round(before / stage.dt());
  } else {
    ++index_;
  }
  log_.say(fmt::format("Resuming from {}: stage {}", point->file.string(), source_->stage + 1));
}

std::filesystem::path EnsembleJob::scratch() const {
  return files_.directory / fmt::format("rank_{}{}", ranks_.rank(), io::kTempSuffix);
}

void EnsembleJob::run_stages() {
  const std::size_t stages = files_.deck.problem->stages.size();
  while (index_ < stages) {
    begin_stage();
    if (!run_stage()) return;
    end_stage();
    stop_policy_.note_progress(0);
    const std::size_t ended = index_++;
    if (index_ < stages && stop_policy_.poll(ended, [&] { write_checkpoint(); })) return;
  }
  if (files_.summary.ensemble.value().failed.empty()) return;
  flush();
  report_failures();
}

void EnsembleJob::begin_stage() {
  const io::Deck& deck = files_.deck;
  const Stage& stage = deck.problem->stages[index_];
  log_.say(describe_stage(*deck.problem, index_));
  flush();
  ranks_.run_or_fail_together([&] {
    frames_.reset();
    stage_.reset();
    const Partition partition(deck, backend_, index_);
    log_.say("  " + partition.describe(ranks_.size()));
    load_members(stage_.emplace(deck, backend_, index_, scratch()), partition, source_, ranks_,
                 scratch());
    if (ranks_.is_root()) frames_.emplace(*stage_, files_, log_, queue_bytes_);
  });
  ranks_.on_root([&] { remove(files_.directory / io::kHandoverFile); });

  const auto number = static_cast<Index>(index_) + 1;
  files_.summary.stages.resize(number,
                               {.kind = stage.kind_name(), .last = {number, 0, stage.start}});
  io::StageSummary& summary = files_.summary.stages.back();
  summary.duration = stage.duration;
  summary.dt = stage.dt();
  if (const std::optional<double> value = sampling_.at(index_))
    summary.checks.by_name[name_of(Check::kSampling)] = {
        *value, stage.checks[Check::kSampling].value_or(0)};
  earlier_seconds_ = summary.seconds;
  stopwatch_ = {};
  has_ended_ = false;
  said_.clear();
}

bool EnsembleJob::run_stage() {
  ProgressLine progress(log_, options_.quiet, index_, files_.deck.problem->stages.size());
  while (!has_ended_) {
    if (stop_policy_.poll(index_, [&] { write_checkpoint(); })) return false;
    if (!turns_) begin_leg();
    work(progress);
  }
  constexpr int kDigits = 10;
  const io::StageSummary& summary = files_.summary.stages.back();
  const std::string means = describe_headlines(*files_.deck.problem, summary.last.values, kDigits);
  log_.say(fmt::format("  {} of {} in {}{}",
                       counted(summary.steps, stage_->stage.is_stationary() ? "iteration" : "step"),
                       counted(stage_->ensemble.members(), "member"),
                       format_duration(stopwatch_.seconds()),
                       means.empty() ? "" : "; the means are" + means));
  return true;
}

// With --stop-after, a leg of fixed steps ends where the job will, so that its output is written.
void EnsembleJob::begin_leg() {
  const Stage& stage = stage_.value().stage;
  if (!leg_end_ || stage.is_stationary()) {
    leg_end_ = end_of_leg(*stage_, written_);
    if (stage.steps() > 0) leg_end_ = std::min(*leg_end_, written_ + stop_policy_.steps_left());
  }
  turns_.emplace(*stage_, *leg_end_, stop_policy_.steps_left());
}

void EnsembleJob::work(ProgressLine& progress) {
  // Ranks meet this often, because mpirun kills them a second after it forwards SIGTERM.
  constexpr double kSecondsBetweenMeetings = 0.25;
  Turns& turns = turns_.value();
  ranks_.run_or_fail_together([&] {
    turns.work(kSecondsBetweenMeetings);
    if (frames_) frames_->series().collect();
  });
  stop_policy_.note_progress(0);

  enum Total : std::uint8_t { kBusy, kShort, kSteps, kPositions, kMembers };
  using enum ReduceOp;
  const std::vector<double> totals = ranks_.allreduce(
      std::array{turns.are_over() ? 0.0 : 1.0, turns.fell_short() ? 1.0 : 0.0,
                 static_cast<double>(turns.most_steps_taken()), turns.sum_of_positions(),
                 static_cast<double>(stage_.value().records.size())},
      std::array{kMax, kMax, kMax, kSum, kSum});
  if (totals[kBusy] > 0) {
    const double done = totals[kPositions] / totals[kMembers] / stage_->stage.end();
    progress.update(std::isfinite(done) ? done : 0);
    return;
  }
  stop_policy_.note_progress(static_cast<Index>(totals[kSteps]));
  turns_.reset();
  if (totals[kShort] == 0) end_leg();
}

void EnsembleJob::end_leg() {
  EnsembleStage& stage = stage_.value();
  const PendingOutput output = PendingOutput::gathered(std::exchange(stage.output, {}), ranks_);
  ranks_.on_root([&] {
    write_rows(stage, output.rows, files_);
    frames_.value().write(output.frames);
  });
  written_ = std::exchange(leg_end_, std::nullopt).value();
  has_ended_ = written_ >= stage.stage.end();
  take_stock();
  if (std::ssize(files_.summary.ensemble.value().failed) < stage.ensemble.members()) return;
  attempted_stage_ = static_cast<Index>(index_) + 1;
  flush();
  report_failures();
}

// A job can resume from a state only if all earlier output is on the disk. The summary in a state
// leaves out the machine and the wall time, so that equal runs give equal files.
void EnsembleJob::end_stage() {
  const io::Deck& deck = files_.deck;
  const auto number = static_cast<Index>(index_) + 1;
  io::FileMetadata own = metadata();
  flush();
  source_ = {files_.directory / io::state_file(number), index_};
  written_ = 0;
  if (deck.output.states) {
    const io::Summary& all = files_.summary;
    io::Summary summary{.status = io::kStopped,
                        .stages = {all.stages.back()},
                        .snapshots = all.snapshots,
                        .views = all.views,
                        .inputs = all.inputs,
                        .ensemble = all.ensemble};
    summary.stages.front().seconds = 0;
    own.summary = io::print_summary(summary);
  } else {  // A state that an earlier job wrote would belong to a shorter stage.
    ranks_.on_root([&] { remove(source_->file); });
    if (index_ + 1 == deck.problem->stages.size()) return;
    source_->file = files_.directory / io::kHandoverFile;
  }
  write_members(stage_.value(), ranks_, source_->file, std::move(own));
}

void EnsembleJob::take_stock() {
  constexpr std::size_t kMostNotices = 5;
  EnsembleStage& stage = stage_.value();
  collect_failures();
  stage.notices.resize(std::min(stage.notices.size(), kMostNotices));
  for (const std::string& line : ranks_.gather(std::exchange(stage.notices, {}))) {
    if (said_.size() < kMostNotices && said_.insert(line).second) log_.say("  " + line);
  }

  // The worst value of each check, and then the most steps and the longest time.
  std::vector<double> most(kCheckNames.size() + 2, -1);
  for (const auto& [member, record] : stage.records) {
    for (std::size_t i = 0; i < kCheckNames.size(); ++i) {
      const auto check = record.checks.by_name.find(kCheckNames[i]);
      if (check != record.checks.by_name.end()) most[i] = std::max(most[i], check->second.worst);
    }
    most.end()[-2] = std::max(most.end()[-2], static_cast<double>(record.step));
    most.back() = std::max(most.back(), record.elapsed);
  }
  most = ranks_.allreduce(most, std::vector(most.size(), ReduceOp::kMax));
  io::StageSummary& summary = files_.summary.stages.back();
  for (std::size_t i = 0; i < kCheckNames.size(); ++i) {
    if (most[i] < 0 || !stage.stage.checks.thresholds[i]) continue;
    io::CheckSummary& check = summary.checks.by_name[kCheckNames[i]];
    check = {std::max(check.worst, most[i]), stage.stage.checks.thresholds[i].value_or(0)};
  }
  summary.steps = std::max(summary.steps, static_cast<Index>(most.end()[-2]));
  summary.seconds = earlier_seconds_ + stopwatch_.seconds();
  elapsed_ = std::max(most.back(), 0.0);
}

void EnsembleJob::collect_failures() {
  constexpr std::size_t kMostNamed = 10;
  EnsembleStage& stage = stage_.value();
  std::vector<std::string> texts;
  for (const io::FailedMember& failure : std::exchange(stage.failures, {}))
    texts.insert(texts.end(),
                 {std::to_string(failure.member), fmt::to_string(failure.time), failure.error});
  texts = ranks_.gather(texts);
  std::vector<io::FailedMember>& failed = files_.summary.ensemble.value().failed;
  for (std::size_t i = 0; i < texts.size(); i += 3) {
    const io::FailedMember& failure = failed.emplace_back(
        io::FailedMember{std::stoll(texts[i]), static_cast<Index>(stage.index) + 1,
                         std::stod(texts[i + 1]), texts[i + 2]});
    if (failed.size() > kMostNamed) continue;
    log_.say(fmt::format("  {} has failed: {}", stage.ensemble.describe_member(failure.member - 1),
                         failure.error));
  }
  std::ranges::sort(failed, {}, &io::FailedMember::member);
}

void EnsembleJob::report_failures() const {
  const io::Ensemble& ensemble = files_.deck.ensemble.value();
  const std::vector<io::FailedMember>& failed = files_.summary.ensemble.value().failed;
  throw NumericalError(fmt::format(
      "{} of the {} failed{}; {} lists them. The first is {}: {}", failed.size(),
      counted(ensemble.members(), "member"),
      std::ssize(failed) < ensemble.members()
          ? ", and are left out of the means from then on. The others have finished"
          : "",
      io::kSummaryFile, ensemble.describe_member(failed.front().member - 1), failed.front().error));
}

io::FileMetadata EnsembleJob::metadata() const {
  const EnsembleStage& stage = stage_.value();
  return {stage.stage.start + elapsed_, files_.summary.stages.back().steps,
          static_cast<Index>(stage.index) + 1, files_.deck.text};
}

void EnsembleJob::write_checkpoint() {
  const Stopwatch stopwatch;
  ranks_.run_or_fail_together([&] {
    if (turns_) turns_->park();
  });
  if (!has_ended_) take_stock();
  flush();  // A job that resumes from the checkpoint relies on all the output before it.
  files_.note_job(backend_, log_);
  Numbers numbers{{kWritten, written_}};
  if (leg_end_) numbers[kLegEnd] = *leg_end_;
  const std::filesystem::path path =
      io::write_checkpoint(ranks_, files_.directory, metadata(), files_.summary,
                           {has_ended_, elapsed_}, numbers, files_.deck.checkpoint.keep,
                           [&](const std::filesystem::path& file, const io::FileMetadata& own) {
                             write_members(stage_.value(), ranks_, file, own);
                           });
  log_.say(fmt::format("{}{}, in {}: {}", io::kCheckpointNotice, metadata().step,
                       format_duration(stopwatch.seconds()), path.string()));
}

void EnsembleJob::flush() {
  ranks_.on_root([&] {
    if (frames_) frames_->series().flush();
    files_.sync();
  });
}

}  // namespace quench::app

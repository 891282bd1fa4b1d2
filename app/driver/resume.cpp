#include "app/driver/resume.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/deck/resume_check.hpp"
#include "io/run/diagnostics_table.hpp"
#include "io/run/restart_search.hpp"
#include "io/run/run_directory.hpp"
#include "io/run/setup.hpp"
#include "io/run/vortex_table.hpp"
#include "solvers/base/errors.hpp"

namespace quench::app {
namespace {

// Stationary stages write frames only if they end the run. If the run now goes on, the frames of
// that time are the next stage's to write.
void forget_frames_of_stationary_stages(const Problem& problem, io::Summary& summary) {
  if (!std::ranges::all_of(std::span(problem.stages).first(summary.stages.size()),
                           &Stage::is_stationary))
    return;
  summary.snapshots = {};
  summary.views.clear();
  summary.vortices = {};
}

struct EarlierRun {
  const io::Deck& deck;
  const io::InputChecksums& inputs;
  const std::filesystem::path& directory;
  const Communicator& ranks;
  io::RestartSearch search{ranks, directory};
  // The content of summary.json, which is empty if the last job left none.
  io::Summary last_summary = search.last_summary().value_or(io::Summary{});
  std::map<Index, io::Measurement> last_rows{};

  ResumePlan resume(io::Traces traces, Log& log) {
    ResumePlan plan;
    if (search.has_finished()) {
      plan.point = search.final_state();
      ranks.on_root([&] {
        // A state's copy of the deck is safer than deck.toml, which users edit.
        const std::string text = plan.point ? plan.point->deck : recorded_deck();
        io::require_compatible_deck(deck, inputs,
                                    {text, last_summary.stages, std::nullopt, last_summary.inputs});
      });
      if (deck.problem->stages.size() == last_summary.stages.size() &&
          !is_extended(*deck.problem, last_summary))
        return {.is_finished = true};
    }
    if (!plan.point) choose_point(plan);
    plan.damaged = search.damaged(io::RestartFileKind::kCheckpoint);
    if (!plan.point || !plan.point->is_checkpoint) require_intact_end();
    if (!plan.point) require_no_point_was_lost(traces);
    // The other ranks need no rows, since only the root writes summaries.
    ranks.on_root([&] {
      last_rows = io::DiagnosticsTable::last_rows(directory / io::kDiagnosticsFile);
      io::VortexTable::require_readable(directory / io::kVortexFile);
      require_results_can_be_remade(plan.point, traces);
    });
    for (const auto& [path, fault] : search.faults())
      log.warn({path, fault + "; the run goes on from an earlier point"});
    if (!plan.point) return plan;
    complete_summaries(plan.point->summary.stages);
    if (!plan.point->is_checkpoint) plan.point->summary.warnings = last_summary.warnings;
    forget_frames_of_stationary_stages(*deck.problem, plan.point->summary);
    return plan;
  }

  void require_compatible_deck(const io::RestartPoint& point) const {
    io::EarlierRun past{point.deck, point.summary.stages, std::nullopt, point.summary.inputs};
    if (!point.position.between_stages) past.elapsed = point.position.elapsed;
    ranks.on_root([&] { io::require_compatible_deck(deck, inputs, past); });
  }

  [[nodiscard]] std::string recorded_deck() const {
    if (!exists(directory / io::kDeckFile))
      refuse(std::string(io::kDeckFile) +
             " is missing, so nothing shows that this is the same run");
    return io::read_text_file(directory / io::kDeckFile);
  }

  [[noreturn]] void refuse(const std::string& cause) const {
    throw InputError(fmt::format("{}: {}. Restore what is lost, or start again with --overwrite",
                                 directory.string(), cause));
  }

  // Chooses the latest restart point. Only after a numerical failure may the deck disagree with
  // that: the failed stage is then done again, from a point that keeps all the finished stages.
  void choose_point(ResumePlan& plan) {
    Index stages_to_keep = 0;
    std::optional<SharedError> disagreement;  // between the deck and the last stage to keep
    while ((plan.point = search.next())) {
      const io::RestartPoint& point = *plan.point;
      const bool has_ended = point.position.between_stages;
      try {
        require_compatible_deck(point);
        break;
      } catch (const SharedError& error) {
        const Index stage = std::ssize(point.summary.stages);
        if (last_summary.failed_stage == 0 || (stage < last_summary.failed_stage && !has_ended))
          throw;
        if (has_ended && !disagreement) {
          stages_to_keep = stage;
          disagreement = error;
        }
        plan.superseded.push_back(point.file);
      }
    }
    if (disagreement && (!plan.point || plan.point->finished_stages() < stages_to_keep))
      throw SharedError(disagreement->failure(), disagreement->what());
  }

  // Only a checkpoint may replace a damaged last state. An earlier state would cost a whole stage
  // and its results, which is for the user to decide.
  void require_intact_end() const {
    const std::filesystem::path last = directory / io::state_file(std::ssize(last_summary.stages));
    if (!search.has_finished() ||
        std::ranges::count(search.damaged(io::RestartFileKind::kState), last) == 0)
      return;
    throw SharedError(
        Failure::kSystem,
        search.faults().at(last) +
            ". Restore it, or delete it to have its stage done again from the state before");
  }

  // A run may start afresh only if it never reached a checkpoint or a state, or if its first stage
  // failed.
  void require_no_point_was_lost(io::Traces traces) const {
    std::string faults;
    for (const auto& [path, fault] : search.faults()) faults += "; " + fault;
    if (!search.damaged(io::RestartFileKind::kCheckpoint).empty()) {
      throw SharedError(
          Failure::kSystem,
          fmt::format(
              "{}: every checkpoint is damaged{}. Restore one, or start again with --overwrite",
              directory.string(), faults));
    }
    const bool had_point = traces == io::Traces::kRestartPoint || !faults.empty() ||
                           last_summary.status == io::kStopped;
    if (had_point && last_summary.failed_stage != 1)
      refuse("the run has left no checkpoint or state that this deck can go on from" + faults +
             (faults.empty() && !deck.output.states
                  ? "; with output.states = false it writes no states"
                  : ""));
    if (!deck.missing_initial.empty()) throw InputError(deck.missing_initial);
  }

  // Resuming deletes all rows and frames from after the point, so the deck must be able to make
  // them again.
  void require_results_can_be_remade(const std::optional<io::RestartPoint>& point,
                                     io::Traces traces) const {
    io::Measurement last = last_rows.empty() ? io::Measurement{} : last_rows.rbegin()->second;
    if (!last_summary.stages.empty() && last_summary.stages.back().last.stage > last.stage)
      last = last_summary.stages.back().last;
    if (last.stage == 0 && traces >= io::Traces::kFrames) last.stage = 1;
    const bool is_redone = last_summary.failed_stage > 0 && last.stage >= last_summary.failed_stage;
    const Index begun = is_redone ? last_summary.failed_stage - 1 : last.stage;
    const std::vector<Stage>& stages = deck.problem->stages;
    std::optional<double> elapsed;
    if (!is_redone && begun >= 1 && begun <= std::ssize(stages))
      elapsed = last.time - stages[begun - 1].start;
    if (point && begun == std::ssize(point->summary.stages) && elapsed)
      io::require_stage_to_last(deck, begun - 1, *elapsed);
    if (point ? begun <= std::ssize(point->summary.stages) : last.stage == 0) return;
    // A damaged table may name any stage, but one more than the deck has is enough for a refusal.
    const std::vector<io::StageSummary> blanks(std::clamp(begun, Index{0}, std::ssize(stages) + 1));
    io::require_compatible_deck(
        deck, inputs,
        {recorded_deck(), blanks, elapsed, io::inputs_in_setup(directory / io::kSetupFile)});
  }

  // A state file summarizes only its own stage, and without its wall time. This fills in the rest
  // from the deck, which is known to match, and from diagnostics.csv or summary.json.
  void complete_summaries(std::vector<io::StageSummary>& summaries) const {
    for (std::size_t i = 0; i < summaries.size(); ++i) {
      io::StageSummary& summary = summaries[i];
      const bool is_in_last_summary = i < last_summary.stages.size();
      if (summary.seconds == 0 && is_in_last_summary)
        summary.seconds = last_summary.stages[i].seconds;
      if (!summary.kind.empty()) continue;
      const Stage& stage = deck.problem->stages[i];
      io::Measurement last{static_cast<Index>(i) + 1, stage.steps(), stage.start + stage.duration};
      if (last_rows.contains(last.stage)) last = last_rows.at(last.stage);
      if (is_in_last_summary) last = last_summary.stages[i].last;
      summary = {stage.kind_name(), stage.duration, stage.dt(), last.step, summary.seconds, last};
      if (is_in_last_summary) summary.checks = last_summary.stages[i].checks;
    }
  }
};

}  // namespace

bool is_extended(const Problem& problem, const io::Summary& summary) {
  return problem.stages[summary.stages.size() - 1].duration > summary.stages.back().duration;
}

StartPoint start_point_of(const io::RestartPoint& point) {
  return {point.summary.stages.back().steps, point.position.elapsed};
}

ResumePlan plan_resume(const io::Deck& deck, const io::InputChecksums& inputs,
                       const std::filesystem::path& directory, const Communicator& ranks,
                       Log& log) {
  std::vector<Index> found{0};
  ranks.on_root([&] { found.front() = static_cast<Index>(io::traces_in(directory)); });
  const auto traces = static_cast<io::Traces>(ranks.broadcast(found).front());
  if (traces != io::Traces::kNone)
    return EarlierRun{deck, inputs, directory, ranks}.resume(traces, log);
  if (!deck.missing_initial.empty()) throw InputError(deck.missing_initial);
  return {};
}

}  // namespace quench::app

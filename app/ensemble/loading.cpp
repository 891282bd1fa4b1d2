#include "app/ensemble/loading.hpp"

#include <fmt/format.h>

#include "app/driver/simulation.hpp"
#include "app/driver/verdict.hpp"
#include "app/setup/scratch_folder.hpp"
#include "solvers/base/errors.hpp"

namespace quench::app {
namespace {

// The batches of the members that are left. Within a stage, those that have stepped apart stay so.
std::vector<std::vector<Index>> living_batches(const EnsembleStage& stage,
                                               const Partition& partition, const MemberTable& table,
                                               bool has_begun) {
  std::map<Index, std::vector<Index>> groups;
  for (const auto& [member, represented] : stage.represented) {
    if (table.phase(member) != MemberRecord::Phase::kFailed)
      groups[has_begun ? table.batch(member) : 0].push_back(member);
  }
  std::vector<std::vector<Index>> batches;
  for (const auto& [first, members] : groups)
    std::ranges::move(partition.cut(members), std::back_inserter(batches));
  return batches;
}

// Neighbouring batches tend to cost the same, so the ranks take them in rotation.
void claim_share(EnsembleStage& stage, std::span<const std::vector<Index>> batches,
                 const Communicator& ranks) {
  for (Index i = ranks.rank(); i < std::ssize(batches); i += ranks.size()) {
    for (const Index member : batches[i]) stage.records[member].batch = batches[i].front();
  }
}

void resample_member(EnsembleStage& stage, Index member, const ParkedFields& before,
                     const std::filesystem::path& folder) {
  MemberRecord& record = stage.records.at(member);
  const std::shared_ptr<const Problem> problem = stage.deck.problem_of({&member, 1});
  Simulation simulation(*problem, stage.backend, Communicator::self(), {}, stage.index - 1);
  simulation.take_over({"the last stage's state",
                        {},
                        [&](const std::string& name) { return before.array({member}, name); }},
                       {&record.last, 1});
  simulation.end_stage();
  const std::vector<Finding> findings =
      simulation.change_domain(folder, false, record.last, record.checks.memory);
  if (const auto failure =
          judge(findings, simulation.stage().checks, stage.stage.grid_origin, record.checks))
    throw NumericalError(*failure);
  Domain& domain = simulation.domain();
  RestartStateReader(domain, {}).read(simulation.solver().restart_state(), [&](auto arrays) {
    for (const ArraySource& array : arrays)
      stage.fields.store({&member, 1}, array, domain.exchanger().staging().data());
  });
}

void resample_members(EnsembleStage& stage, const ParkedFields& before,
                      const std::filesystem::path& scratch) {
  const ScratchFolder folder(scratch);
  for (const auto& [member, record] : stage.records) {
    try {
      resample_member(stage, member, before, folder.name());
    } catch (const NumericalError& error) {
      stage.fail(member, stage.stage.start, error.what());
    }
  }
}

void load_ended_stage(EnsembleStage& stage, const MemberTable& table, const io::LayeredFile& file,
                      const std::filesystem::path& scratch) {
  const Problem& problem = *stage.deck.problem;
  std::optional<ParkedFields> on_old_grid;
  if (problem.has_new_grid(stage.index))
    on_old_grid.emplace(scratch, problem.grid(stage.index - 1));
  for (auto& [member, record] : stage.records) {
    MemberRecord ended = table.record(member);
    record.last = std::move(ended.last);
    carry_over(ended.checks, record.checks);
  }
  for (const NamedFormula& field : problem.state_fields()) {
    for (const auto& [member, record] : stage.records)
      (on_old_grid ? *on_old_grid : stage.fields).store(member, file, field.name);
  }
  if (on_old_grid) resample_members(stage, *on_old_grid, scratch);
}

}  // namespace

void load_members(EnsembleStage& stage, const Partition& partition,
                  const std::optional<MemberSource>& source, const Communicator& ranks,
                  const std::filesystem::path& scratch) {
  if (!source) {
    claim_share(stage, partition.batches(), ranks);
    return;
  }
  const io::LayeredFile file(source->file);
  const MemberTable table(file.lists(MemberTable::kPrefix));
  const bool has_begun = source->stage == stage.index;
  claim_share(stage, living_batches(stage, partition, table, has_begun), ranks);
  if (!has_begun) {
    load_ended_stage(stage, table, file, scratch);
    return;
  }
  for (auto& [member, record] : stage.records) {
    const Index batch = record.batch;
    record = table.record(member);
    record.batch = batch;
    for (const auto& [name, array] : file.arrays()) stage.fields.store(member, file, name);
  }
  if (ranks.is_root()) stage.output = PendingOutput::from_file(file.lists(PendingOutput::kPrefix));
}

}  // namespace quench::app

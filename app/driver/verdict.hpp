// Holds what the checks find against their thresholds, and keeps their worst values.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "app/driver/simulation.hpp"

namespace quench::app {

// Adds the findings to the record. Returns the message that stops the run, if any check has failed.
std::optional<std::string> judge(std::span<const Finding> findings, const Checks& checks,
                                 const std::string& origin, io::CheckRecord& record);

// Collective. Inspects the running stage's present state, and judges that.
std::optional<std::string> judge_state(Simulation& simulation, io::CheckRecord& record);

// Collective. Inspects and judges each member of a batch. Returns the messages of those that fail,
// by their places in the batch.
std::map<std::size_t, std::string> judge_members(Simulation& simulation,
                                                 std::span<io::CheckRecord> records);

// Passes on to the next stage what the checks remember beyond the one that has ended.
void carry_over(const io::CheckRecord& ended, io::CheckRecord& next);

// Whether a job must check the state with which it resumes a stage: the checks have nothing to
// compare with yet, or one of them has stopped the run and would do so again.
bool needs_verdict(const Stage& stage, const io::CheckRecord& record);

}  // namespace quench::app

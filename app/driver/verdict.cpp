#include "app/driver/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace quench::app {

std::optional<std::string> judge(std::span<const Finding> findings, const Checks& checks,
                                 const std::string& origin, io::CheckRecord& record) {
  const Finding* culprit = nullptr;
  for (const Finding& finding : findings) {
    const std::optional<double>& threshold = checks[finding.check];
    if (!threshold || !std::isfinite(finding.value)) continue;
    io::CheckSummary& summary = record.by_name[name_of(finding.check)];
    summary = {std::max(summary.worst, finding.value), *threshold};
    if (finding.value > *threshold &&
        (culprit == nullptr ||
         std::pair(finding.check, -finding.value) < std::pair(culprit->check, -culprit->value)))
      culprit = &finding;
  }
  if (culprit == nullptr) return std::nullopt;
  return checks.message(origin, *culprit);
}

std::optional<std::string> judge_state(Simulation& simulation, io::CheckRecord& record) {
  const std::map<std::size_t, std::string> failures = judge_members(simulation, {&record, 1});
  return failures.empty() ? std::nullopt : std::optional(failures.at(0));
}

std::map<std::size_t, std::string> judge_members(Simulation& simulation,
                                                 std::span<io::CheckRecord> records) {
  const Stage& stage = simulation.stage();
  if (stage.checks.are_off()) return {};
  const ProfilerRange range("checks");
  Stepper& stepper = simulation.stepper();
  const std::string origin =
      stage.is_stationary()
          ? stage.origin
          : fmt::format("{}, at t = {:g}", stage.origin, stage.clock_at(stepper.position()).time);
  std::vector<Numbers> memories(records.size());
  for (std::size_t i = 0; i < records.size(); ++i) memories[i] = std::move(records[i].memory);
  const std::vector<std::vector<Finding>> findings = stepper.inspect_members(memories);
  std::map<std::size_t, std::string> failures;
  for (std::size_t i = 0; i < records.size(); ++i) {
    records[i].memory = std::move(memories[i]);
    if (const auto failure = judge(findings[i], stage.checks, origin, records[i]))
      failures[i] = *failure;
  }
  return failures;
}

void carry_over(const io::CheckRecord& ended, io::CheckRecord& next) {
  for (const auto& number : ended.memory) {
    if (number.first.starts_with(kLastingMemory)) next.memory.insert(number);
  }
}

bool needs_verdict(const Stage& stage, const io::CheckRecord& record) {
  for (std::size_t i = 0; i < kCheckNames.size(); ++i) {
    const auto found = record.by_name.find(kCheckNames[i]);
    if (found != record.by_name.end() &&
        stage.checks.is_exceeded(static_cast<Check>(i), found->second.worst))
      return true;
  }
  return record.memory.empty();
}

}  // namespace quench::app

// One rank's part in a stage of an ensemble: the members that it computes, and what they have made.
#pragma once

#include "app/ensemble/member_records.hpp"
#include "app/ensemble/parked_fields.hpp"
#include "app/ensemble/pending_output.hpp"
#include "io/deck/deck.hpp"

namespace quench::app {

struct EnsembleStage {
  // The stage has no members yet. `scratch` names a file that this rank may use.
  EnsembleStage(const io::Deck& deck_to_run, Backend& device, std::size_t stage_index,
                const std::filesystem::path& scratch);

  // Takes a representative out of the run, with all the members that it stands for.
  void fail(Index representative, double time, const std::string& error);

  const io::Deck& deck;
  const io::Ensemble& ensemble = deck.ensemble.value();
  Backend& backend;
  std::size_t index;
  const Stage& stage = deck.problem->stages[index];
  std::map<Index, std::vector<Index>> represented;  // the members that each one stands for

  MemberRecords records;
  ParkedFields fields;
  PendingOutput output;
  // The failures and the lines for the log that the root has yet to hear of.
  std::vector<io::FailedMember> failures;
  std::vector<std::string> notices;
};

}  // namespace quench::app

// Decides whether a changed deck may resume an earlier run.
#pragma once

#include "io/deck/deck.hpp"
#include "io/file/summary.hpp"

namespace quench::io {

// What the earlier jobs of a run have done.
struct EarlierRun {
  std::string deck;
  // The stages that have begun. A blank one is known only from the deck.
  std::vector<StageSummary> stages;
  // How long the last stage had run, or nothing if it had ended.
  std::optional<double> elapsed{};
  InputChecksums inputs{};
};

// Throws an InputError that names the key, unless `deck`, with these input arrays, would have
// computed the same results so far. The output, the later stages, the parameters that only they
// use, and the end of the current stage may differ.
void require_compatible_deck(const Deck& deck, const InputChecksums& inputs,
                             const EarlierRun& earlier_run);

// Throws an InputError that names the key, unless `deck` asks for the same output of that stage as
// the earlier deck, up to the same end.
void require_same_output(const Deck& deck, const std::string& earlier_deck, std::size_t stage);

// Throws an InputError if the deck's stage ends before it has run for `elapsed`.
void require_stage_to_last(const Deck& deck, std::size_t stage, double elapsed);

// Collective. The checksums of the arrays, tables and parts that the deck reads from files.
InputChecksums checksums_of_inputs(const Deck& deck, const Communicator& ranks);

}  // namespace quench::io

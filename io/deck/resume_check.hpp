// What --resume allows to change in a deck.
#pragma once

#include "io/deck/deck.hpp"
#include "io/file/summary.hpp"

namespace quench::io {

// What an earlier job did.
struct EarlierRun {
  std::string deck;
  // The stages that it began. Those that are blank are known only from the deck.
  std::vector<StageSummary> stages;
  // How long the last of them had run; nothing if it had ended.
  std::optional<double> elapsed{};
  InputChecksums inputs{};
};

// Throws an InputError that names the key, unless `deck`, with these input arrays, would have taken
// the same course. Its output, its later stages, the parameters that only those use, and the end of
// the last stage begun may differ.
void require_compatible_deck(const Deck& deck, const InputChecksums& inputs,
                             const EarlierRun& earlier_run);

// Throws an InputError if the deck's stage ends before it has run for `elapsed`.
void require_stage_to_last(const Deck& deck, std::size_t stage, double elapsed);

// Collective.
InputChecksums checksums_of_inputs(const Deck& deck, const Communicator& ranks);

}  // namespace quench::io

#pragma once

#include "io/deck/deck.hpp"
#include "io/summary.hpp"

namespace quench::io {

// Throws an InputError that names the key, unless `deck` would have taken the same course as the
// earlier one through the stages that have begun. Its output, its later stages, the parameters that
// only those use, and the end of the last of these stages may differ.
void require_same_past(const Deck& deck, const std::string& earlier_deck,
                       std::span<const StageSummary> begun);

}  // namespace quench::io

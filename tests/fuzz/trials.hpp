// What must hold for any text at all. Each throws if it does not. The fuzzers search with them, and
// the unit tests repeat them on the inputs in formula/ and deck/.
#pragma once

#include <string_view>

namespace quench::test {

// It is a formula, or is refused at a place within it.
void try_formula(std::string_view text);

// It is a deck that can be planned, printed and read again, or is refused with its file's name.
void try_deck(std::string_view text);

}  // namespace quench::test

// Properties that must hold for any text at all. Each function throws if its property fails. The
// fuzzers search with them, and the unit tests repeat them on the inputs in formula/ and deck/.
#pragma once

#include <string_view>

namespace quench::test {

// The text must parse as a formula, or be refused at a position within it.
void try_formula(std::string_view text);

// The text must be a deck that can be sized, printed and read again, or be refused by file name.
void try_deck(std::string_view text);

}  // namespace quench::test

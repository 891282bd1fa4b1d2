// What each key of a deck allows its formula to depend on, and the refusal of anything else.
#pragma once

#include <map>
#include <string>

#include "io/deck/entry.hpp"
#include "solvers/stage/stage.hpp"

namespace quench::io {

// What a formula may depend on.
struct Allowed {
  bool position = true;
  bool time = true;
  bool fields = true;
  bool complex = true;
  bool operators = false;  // derivatives that cannot be taken symbolically
  bool integrals = false;  // of anything, counted as formulas of time; `operators` allows them too
  bool members = false;    // a batch's scanned values; `position` allows them too
  bool wavenumbers = false;  // outside the symbol of a fourier()
};

constexpr Allowed kWithOperators{.operators = true};
constexpr Allowed kOfTime{.position = false, .fields = false, .complex = false};
constexpr Allowed kOfSpaceAndTime{.fields = false, .complex = false};

using Names = std::map<std::string, Value>;

// The entry's value as a formula. Fails on the entry if the value depends on more than is allowed.
// The message may list the `fields`.
Formula checked_formula(Value value, const Entry& entry, const Allowed& allowed,
                        const Names& fields);

}  // namespace quench::io

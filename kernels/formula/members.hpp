// What differs between the members of an ensemble: the values of scanned parameters, and the keys
// of random draws. Both are tables with an entry for each member.
#pragma once

#include <functional>
#include <span>

#include "kernels/formula/op.hpp"

namespace quench::formula {

// The table of these entries. Equal entries give the same table, so that formulas which are spelt
// alike can be told to be equal.
std::shared_ptr<const LookupTable> member_table(std::vector<double> entries);

// The key of random draws: one word for all members, or one for each.
class Key {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): a word is a key
  Key(std::uint64_t word = 0) : word_(word) {}
  // Equal words make a plain key.
  explicit Key(const std::vector<std::uint64_t>& of_members);
  // The key of a draw or of white noise.
  static Key of(const Leaf& leaf);

  // The key whose words are `change` of these.
  [[nodiscard]] Key derived(const std::function<std::uint64_t(std::uint64_t)>& change) const;

  [[nodiscard]] bool is_per_member() const { return words_ != nullptr; }
  [[nodiscard]] std::uint64_t of_member(Index member) const;
  // The word of a plain key. Throws a logic_error if each member has its own.
  [[nodiscard]] std::uint64_t word() const;
  [[nodiscard]] Leaf leaf() const { return {.id = word_, .table = words_}; }

  // NOLINTNEXTLINE(modernize-use-nullptr): the check misreads the comparison's expansion
  auto operator<=>(const Key&) const = default;

 private:
  std::uint64_t word_;                        // or a hash of the members' words
  std::shared_ptr<const LookupTable> words_;  // whose doubles hold the words' bits
};

}  // namespace quench::formula

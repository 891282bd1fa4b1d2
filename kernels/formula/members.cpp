#include "kernels/formula/members.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <stdexcept>

namespace quench::formula {
namespace {

std::uint64_t bits_of(double entry) { return std::bit_cast<std::uint64_t>(entry); }

std::uint64_t hash_of(std::span<const double> entries) {
  std::uint64_t hash = 0;
  for (const double entry : entries) hash = point_math::scramble(hash ^ bits_of(entry));
  return hash;
}

}  // namespace

std::shared_ptr<const LookupTable> member_table(std::vector<double> entries) {
  static std::mutex mutex;
  static std::multimap<std::uint64_t, std::weak_ptr<const LookupTable>> known;
  static std::size_t next_pruning = 0;
  const std::uint64_t hash = hash_of(entries);
  const std::scoped_lock lock(mutex);
  for (auto [same, end] = known.equal_range(hash); same != end; ++same) {
    std::shared_ptr<const LookupTable> table = same->second.lock();
    if (table && std::ranges::equal(table->values, entries, {}, bits_of, bits_of)) return table;
  }
  if (known.size() >= next_pruning) {
    std::erase_if(known, [](const auto& entry) { return entry.second.expired(); });
    next_pruning = 2 * known.size() + 1;
  }
  const Index3 shape{std::ssize(entries), 1, 1};
  // A thread reads one entry, so none is worth a place in fast memory.
  auto table = std::make_shared<const LookupTable>(LookupTable{
      .shape = shape, .values = std::move(entries), .frequent_entries = 0, .is_of_members = true});
  known.emplace(hash, table);
  return table;
}

Key::Key(const std::vector<std::uint64_t>& of_members) : word_(of_members.at(0)) {
  if (std::ranges::count(of_members, word_) == std::ssize(of_members)) return;
  std::vector<double> entries(of_members.size());
  std::ranges::transform(of_members, entries.begin(),
                         [](std::uint64_t word) { return std::bit_cast<double>(word); });
  word_ = hash_of(entries);
  words_ = member_table(std::move(entries));
}

Key Key::of(const Leaf& leaf) {
  Key key(leaf.id);
  key.words_ = leaf.table;
  return key;
}

Key Key::derived(const std::function<std::uint64_t(std::uint64_t)>& change) const {
  if (!is_per_member()) return change(word_);
  std::vector<std::uint64_t> words(words_->values.size());
  std::ranges::transform(words_->values, words.begin(), change, bits_of);
  return Key(words);
}

std::uint64_t Key::of_member(Index member) const {
  return is_per_member() ? bits_of(words_->values.at(member)) : word_;
}

std::uint64_t Key::word() const {
  if (is_per_member()) throw std::logic_error("a draw needs to know its member");
  return word_;
}

}  // namespace quench::formula

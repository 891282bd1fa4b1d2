#include "app/ensemble/partition.hpp"

#include <fmt/format.h>

#include "app/setup/format.hpp"
#include "app/setup/resource_estimate.hpp"
#include "solvers/base/errors.hpp"

namespace quench::app {

std::shared_ptr<const Problem> problem_of_batch(const io::Deck& deck,
                                                std::span<const Index> members, std::size_t stage) {
  if (members.size() == 1) return members.front() == 0 ? deck.problem : deck.problem_of(members);
  try {
    std::shared_ptr<const Problem> problem = deck.problem_of(members);
    return problem->can_batch(stage) ? problem : nullptr;
  } catch (const InputError&) {
    return nullptr;  // They differ in what must be one number.
  }
}

// The first batch stands for all. Any other that turns out not to be one is split when its turn
// comes.
Partition::Partition(const io::Deck& deck, const Backend& backend, std::size_t stage)
    : ensemble_(deck.ensemble.value()), most_members_(members_in_batch(deck, backend, stage)) {
  for (Index member = 0; member < ensemble_.members(); ++member) {
    if (ensemble_.representative(member, stage) == member) representatives_.push_back(member);
  }
  const auto works = [&] { return problem_of_batch(deck, batches().front(), stage) != nullptr; };
  if (works()) return;
  mixes_combinations_ = false;
  if (!works()) most_members_ = 1;
}

std::vector<std::vector<Index>> Partition::cut(std::span<const Index> members) const {
  std::vector<std::vector<Index>> batches;
  while (!members.empty()) {
    Index count = std::ssize(members);
    if (!mixes_combinations_) {
      const Index next = (ensemble_.combination_of(members.front()) + 1) * ensemble_.count;
      count = std::ranges::lower_bound(members, next) - members.begin();
    }
    count = even_piece(count, most_members_);
    batches.emplace_back(members.begin(), members.begin() + count);
    members = members.subspan(count);
  }
  return batches;
}

std::string Partition::describe(int ranks) const {
  const Index distinct = std::ssize(representatives_);
  if (distinct == 1) return "The members are the same so far, so one is computed";
  const std::vector<std::vector<Index>> all = batches();
  const Index count = std::ssize(all);
  const std::string which = distinct < ensemble_.members()
                                ? fmt::format("Only {} members differ so far. They", distinct)
                                : "The members";
  const std::string how = count == distinct
                              ? "take turns"
                              : fmt::format("run in {} {} of up to {}", count,
                                            count == 1 ? "batch" : "batches", all.front().size());
  const std::string idle =
      count < ranks ? fmt::format(", which leaves {} idle", counted(ranks - count, "rank")) : "";
  return fmt::format("{} {}{}", which, how, idle);
}

}  // namespace quench::app

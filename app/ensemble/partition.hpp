// Groups an ensemble's members into batches. The groups follow from the deck and the kind of device
// alone, so no result depends on the number of ranks.
#pragma once

#include "io/deck/deck.hpp"

namespace quench::app {

// The problem of these members, or null if they cannot take that stage as one batch. One member
// always can.
std::shared_ptr<const Problem> problem_of_batch(const io::Deck& deck,
                                                std::span<const Index> members, std::size_t stage);

class Partition {
 public:
  Partition(const io::Deck& deck, const Backend& backend, std::size_t stage);

  // Cuts a rising list of representatives into batches.
  [[nodiscard]] std::vector<std::vector<Index>> cut(std::span<const Index> members) const;
  // The batches while no member has failed.
  [[nodiscard]] std::vector<std::vector<Index>> batches() const { return cut(representatives_); }
  // A line for the user about them, and about those of the ranks that get none.
  [[nodiscard]] std::string describe(int ranks) const;

 private:
  const io::Ensemble& ensemble_;
  std::vector<Index> representatives_;
  Index most_members_;
  bool mixes_combinations_ = true;
};

}  // namespace quench::app

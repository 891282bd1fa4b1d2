// Checks every combination of an ensemble before any work is done.
#pragma once

#include "app/setup/log.hpp"
#include "io/deck/deck.hpp"
#include "solvers/problem/sampling.hpp"

namespace quench::app {

struct CheckedEnsemble {
  SamplingValues sampling;                        // the worst of any combination
  std::vector<std::vector<Constants>> constants;  // by combination and stage, on the root
};

// Collective; the ranks share out the combinations. Throws an InputError that names one whose
// formulas are of no use. Formulas are tried at no more than `most_points` points.
CheckedEnsemble check_combinations(const io::Deck& deck, Backend& backend,
                                   const Communicator& ranks, Log& log,
                                   Index most_points = std::numeric_limits<Index>::max());

// A message for the user if this host has no room to gather the frames of one time.
std::optional<std::string> shortage_for_frames(const io::Deck& deck);

// Collective, after check_combinations. Starts the first member as a run of its own would, to find
// what is wrong with the initial state of all. What is wrong with that of only some makes those
// members fail.
void check_first_member(const io::Deck& deck, Backend& backend, const Communicator& ranks);

}  // namespace quench::app

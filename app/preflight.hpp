// All that can go wrong with a deck, tried before a run touches its directory. It is collective.
#pragma once

#include "app/log.hpp"
#include "app/plan.hpp"

namespace quench::app {

// The root reads the deck, and every rank parses it.
io::Deck load_deck(const Options& options, const Communicator& ranks);

// Says what is about to run and where, with any warnings. Refuses `--fft fused` if it cannot hold.
void announce(const Options& options, const io::Deck& deck, const Plan& plan,
              const Hardware& hardware, Log& log);

// With several ranks on GPUs: which has which, and how they exchange data.
void announce_ranks(const Domain& domain, const Hardware& hardware, Log& log);

// A problem at the start of its first stage.
struct Started {
  std::unique_ptr<Solver> solver;
  std::unique_ptr<Stepper> stepper;
};

// Throws an InputError if a formula or the initial state is not finite.
Started start_checked(const Problem& problem, Domain& domain, Log& log);

}  // namespace quench::app

// All that can go wrong with a deck, tried before a run touches its directory. It is collective.
#pragma once

#include "app/setup/log.hpp"
#include "app/setup/resource_estimate.hpp"

namespace quench::app {

// The root reads the deck, and every rank parses it.
io::Deck load_deck(const Options& options, const Communicator& ranks);

// Says what is about to run and where, with any warnings. Refuses `--fft fused` if it cannot hold.
void announce(const Options& options, const io::Deck& deck, const ResourceEstimate& plan,
              const Hardware& hardware, Log& log);

// Which rank has which GPU, and how they exchange data; or how they use the cores.
void announce_ranks(const Options& options, const Domain& domain, const Hardware& hardware,
                    Log& log);

// A problem that is ready to go on.
struct RunState {
  std::unique_ptr<Solver> solver;
  std::size_t stage = 0;
  std::optional<StartPoint> start_point{};  // if an earlier job began that stage
  std::unique_ptr<Stepper> stepper{};       // if it has been made yet
};

// Throws an InputError if a formula or the initial state is not finite. Formulas are tried at
// no more than so many points.
RunState start_checked(const Problem& problem, Domain& domain, Log& log,
                       Index most_points = std::numeric_limits<Index>::max());

// Of the steppers so far: what `announce` cannot foresee of their sweeps.
std::optional<Warning> crowded_sweeps(const Backend& backend);

}  // namespace quench::app

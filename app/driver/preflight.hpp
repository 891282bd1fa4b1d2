// The checks and announcements that come before a run touches its directory. `quench check` shares
// them. All these functions are collective, apart from announce and unfused_sweep_warning.
#pragma once

#include "app/driver/simulation.hpp"
#include "app/setup/resource_estimate.hpp"
#include "solvers/problem/sampling.hpp"

namespace quench::app {

// The root reads the deck, and every rank parses it. See ReadOptions for `most_noise_points`.
io::Deck load_deck(const Options& options, const Communicator& ranks,
                   Index most_noise_points = std::numeric_limits<Index>::max());

// Prints what is about to run and where, with any warnings. Throws an InputError if `--fft fused`
// cannot be honoured.
void announce(const Options& options, const io::Deck& deck, const ResourceEstimate& estimate,
              const Hardware& hardware, Log& log);

// Prints which rank has which GPU and how the ranks exchange data, with the hardware's warnings.
void announce_ranks(const Options& options, const Domain& domain, const Hardware& hardware,
                    Log& log);

// Starts a simulation whose formulas have been checked. Throws an InputError if the initial state
// is not finite, or fails a check.
void start_and_judge(Simulation& simulation);
// Checks the formulas, and then starts the simulation as start_and_judge does.
SamplingValues start_checked(Simulation& simulation, Log& log);
// Checks the formulas like start_checked, and resumes the simulation from `point`.
SamplingValues resume_checked(Simulation& simulation, const io::RestartPoint& point, Log& log);

// Warns if a stepper so far has had to leave a sweep to cuFFT because of its number of components,
// which `announce` cannot foresee.
std::optional<Warning> unfused_sweep_warning(const Backend& backend);

}  // namespace quench::app

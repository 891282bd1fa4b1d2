// Turns the Ritz pairs of a search into Bogoliubov's amplitudes u and v, in order and normalised.
#pragma once

#include "solvers/gpe/modes/generators.hpp"
#include "solvers/gpe/modes/mode_search.hpp"

namespace quench::gpe {

// psi changes by u exp(-i w t) + conj(v) exp(i conj(w) t), for w = frequency + i growth.
struct Amplitudes {
  Complex energy;  // hbar w, in the Hessian's unit
  double residual = 0;
  double winding = 0;  // the angular momentum over hbar, beyond that of the state's atoms
  Vector u{};
  Vector v{};
};

// Gives at most `count` modes, by rising |w|, and empties the search's subspace. The integral of
// |u|^2 - |v|^2 is 1, or for a growing mode that of |u|^2 + |v|^2. Within a level, each mode has an
// angular momentum of its own.
std::vector<Amplitudes> amplitudes_of(const ModeSearch& search, Index count, Lobpcg& lobpcg,
                                      Generators& generators, const FieldSet& psi);

// The mode of zero frequency along a direction of unit length that A takes to 0. It is normalised
// as a growing one.
Amplitudes amplitudes_at_rest(Vector direction, BlockAlgebra& algebra, Hessian& hessian,
                              const FieldSet& psi);

}  // namespace quench::gpe

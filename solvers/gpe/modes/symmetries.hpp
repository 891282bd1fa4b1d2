// The changes of psi under the continuous symmetries of H, each of which gives a mode of zero
// frequency. They are found from H and not from small curvatures, so that no slow mode is mistaken
// for one.
#pragma once

#include "solvers/gpe/modes/generators.hpp"
#include "solvers/gpe/modes/hessian.hpp"

namespace quench::gpe {

// A flat direction that adds less than this share to others is one of them, known twice over.
constexpr double kLeastNewShare = 0.01;

// The most symmetries for components that share one shape.
constexpr int usual_symmetries(int components) { return 2 * components + kAxes; }

// Gives vectors of unit length, for the phases, the rotations of spin, the translations and the
// rotation about z. The grid may break a motion's symmetry by a curvature of up to `pinning`.
std::vector<Vector> symmetry_directions(BlockAlgebra& algebra, Hessian& hessian,
                                        Generators& generators, const Model& model,
                                        const FieldSet& psi, double pinning);

// The number of modes that some orthonormal vectors give rise to, if A takes them to 0. `times_i`
// is the matrix of J between them.
Index count_zero_modes(const Matrix& times_i);

// A direction for each mode that the orthonormal `flat` vectors add to those of the symmetries.
// Such a mode arises at a transition, or where tunnelling is too slow to measure.
std::vector<Vector> accidental_zero_modes(BlockAlgebra& algebra, const VectorList& symmetries,
                                          const VectorList& flat);

}  // namespace quench::gpe

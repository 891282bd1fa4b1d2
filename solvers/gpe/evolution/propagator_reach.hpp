// How far the kinetic factor of the local split step carries psi, which sets the depth of its halo.
#pragma once

#include "solvers/gpe/core/model.hpp"

namespace quench::gpe {

// The halo that two steps need, for any speed of the frame and any damping during the stage. It
// depends on neither the ranks nor the state. Throws an InputError if those have no bound.
Halo halo_of_local_steps(const Stage& stage, const Model& model, Precision precision);

}  // namespace quench::gpe

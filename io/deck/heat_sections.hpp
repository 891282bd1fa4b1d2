// Readers of the parts of a heat deck that make up one stage's model.
#pragma once

#include "io/deck/boundary_entries.hpp"
#include "io/deck/scope.hpp"
#include "solvers/heat/core/model.hpp"

namespace quench::io {

// Reads the coefficients of [heat], with its materials and contacts.
void read_heat_materials(const Entry& heat, const Scope& scope, const Stage& stage,
                         heat::Model& model);

// Reads the conditions on the faces of the box, and on the solid's surface and its named pieces.
void read_heat_faces(const BoundaryEntries& entries, const Scope& scope, const Stage& stage,
                     heat::Model& model);

}  // namespace quench::io

// Sweeps along the axis that padded slabs cut. Such a sweep transforms this rank's part of each
// line together with its padding, as if that were periodic. The result is right on the slab itself
// if the sweep's operators reach no further than the halo.
//
// The index along that axis stays the grid's, so it runs from the first of Mesh::padded_block(),
// for modes as for points.
#pragma once

#include "solvers/exec/kernel_spec.hpp"
#include "solvers/mesh/mesh.hpp"

namespace quench {

// 1 on this rank's slab, and 0 in its padding.
Expr in_own_slab(const Mesh& mesh);

// Continues formulas beyond the grid's faces as the halos continue a field: periodically, or as a
// mirror image. It changes nothing on a mesh without padding.
Rewriter continuation_into_padding(const Mesh& mesh);

// The sweep on padded lines. Its sums over points leave out the padding.
SweepKernelSpec on_padded_lines(const Mesh& mesh, SweepKernelSpec spec);

}  // namespace quench

// A table of the coefficients of a solid of a few materials, some of whose cells are cut. Each cell
// stores only the number of its row, which moves less memory than arrays of the coefficients.
#pragma once

#include "solvers/heat/balance/materials.hpp"

namespace quench::heat {

// `index` describes the centres of the model as the deck gives it. Gives nothing if that model is
// not one of position alone, or needs too many rows. The rows are those of this rank's block.
std::optional<MaterialRows> find_material_rows(const Mesh& mesh, const CellCoordinates& cells,
                                               const Model& given, const Model& averaged,
                                               const MaterialIndex& index);

}  // namespace quench::heat

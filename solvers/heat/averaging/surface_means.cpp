#include "solvers/heat/averaging/surface_means.hpp"

#include <algorithm>

#include "solvers/heat/averaging/conduction_paths.hpp"
#include "solvers/heat/averaging/patch_means.hpp"

namespace quench::heat {

namespace {

// A face's coefficients as sums of products. Each mean starts as the product's own formula, which
// is right if that is constant.
SurfaceMeans::Piece separated_piece(std::span<const Expr> coefficients) {
  SurfaceMeans::Piece piece;
  for (const Expr& formula : coefficients) {
    std::vector<SurfaceMeans::Term>& terms = piece.coefficients.emplace_back();
    for (const Product& product : separate(formula, is_normal))
      terms.push_back({product.support * product.profile * product.facing, product});
  }
  return piece;
}

// Calls visit(term) for each term that varies over the surface, and so needs a mean.
template <class Visit>
void for_each_varying_term(SurfaceMeans::Piece& piece, const Visit& visit) {
  for (std::vector<SurfaceMeans::Term>& terms : piece.coefficients) {
    for (SurfaceMeans::Term& term : terms) {
      if (!term.mean.is_constant()) visit(term);
    }
  }
}

// The paths for each distinct axis of the conductivity, or none if the centres' values will do.
std::vector<ConductionPaths> layers_of(const Model& model, const Solid& solid,
                                       const CellBoxes& cells) {
  std::vector<ConductionPaths> layers;
  const int axes = model.is_isotropic ? 1 : cells.grid().dimensions;
  layers.reserve(axes);
  for (int axis = 0; axis < axes; ++axis) layers.emplace_back(model, solid, axis, cells);
  if (std::ranges::none_of(layers, &ConductionPaths::are_needed)) layers.clear();
  return layers;
}

// The conductivity along each axis between a centre and the surface.
std::array<Expr, kAxes> conductivity_to_surface(const Model& model,
                                                std::span<const ConductionPaths> layers,
                                                std::span<const Expr> resistivities) {
  std::array<Expr, kAxes> k;
  for (int axis = 0, next = 0; axis < kAxes; ++axis) {
    k[axis] = model.is_isotropic && axis > 0 ? k[0] : model.conductivity[axis].value.re;
    if (axis >= std::ssize(layers)) continue;
    Expr resistivity = 0;
    for (const Product& law : layers[axis].laws()) {
      const Expr& share = resistivities[next++];
      resistivity = resistivity + select(share, share / law.rest, 0);
    }
    k[axis] = select(resistivity, 1 / resistivity, k[axis]);
  }
  return k;
}

// The geometry and the conductance of a face. `k` is the conductivity on the way to it.
SurfaceCells surface_cells_of(const Model& model, const CellCoordinates& cells,
                              const PatchMeans& patches, const std::array<Expr, kAxes>& k,
                              bool is_held) {
  SurfaceCells surface;
  Expr law = 0;
  for (int axis = 0; axis < cells.grid().dimensions; ++axis) {
    surface.displacement[axis] = cells.at_centre(patches.offset[axis]);
    surface.normal[axis] = cells.at_centre(patches.normal[axis]);
    const Expr share =
        cells.at_centre(patches.squared_direction[axis]) * (is_held ? model.cuts.section[axis] : 1);
    law = law + (model.is_isotropic ? share : share * cells.at_centre(k[axis]));
  }
  if (model.is_isotropic) law = (is_held ? law : 1) * cells.at_centre(k[0]);
  surface.area = cells.at_centre(patches.area);
  surface.conductance = cells.at_centre(patches.conductance) * law;
  surface.depth = cells.at_centre(patches.depth);
  return surface;
}

// The factor by which a cell at a held face must slow down, to be no stiffer than in a staircase.
Expr mass_scaling_for(const Expr& stiffening, const Expr& volume_fraction) {
  constexpr double kRounding = 1e-6;
  const Expr factor = select(less(0, volume_fraction), stiffening / volume_fraction, 1);
  return select(less(1 + kRounding, factor), factor, 1);
}

}  // namespace

SurfaceMeans average_surface(const Model& model, const Solid& solid, const CellCoordinates& cells,
                             const PartMeans& means,
                             const std::vector<std::vector<Expr>>& coefficients) {
  SurfaceMeans result;
  std::vector<std::vector<Product>> varying;
  for (const std::vector<Expr>& of_face : coefficients) {
    SurfaceMeans::Piece& piece = result.pieces.emplace_back(separated_piece(of_face));
    std::vector<Product>& products = varying.emplace_back();
    for_each_varying_term(
        piece, [&](const SurfaceMeans::Term& term) { products.push_back(term.product); });
  }

  const std::vector<ConductionPaths> layers = layers_of(model, solid, means.cells());
  const std::vector<PatchMeans> by_face = average_patches(model, solid, means, varying, layers);

  for (int face = kSurface; face < model.face_count(); ++face) {
    const PatchMeans& patches = by_face[face - kSurface];
    SurfaceMeans::Piece& piece = result.pieces[face - kSurface];
    const bool is_held = model.faces[face].temperature.has_value();
    const std::array<Expr, kAxes> k = conductivity_to_surface(model, layers, patches.resistivities);
    piece.cells = surface_cells_of(model, cells, patches, k, is_held);
    piece.lost = patches.lost;
    auto mean = patches.terms.begin();
    for_each_varying_term(piece, [&](SurfaceMeans::Term& term) { term.mean = *mean++; });
    if (!is_held) continue;
    const Expr stiffening = cells.at_centre(patches.stiffening);
    result.mass_scaling =
        max(result.mass_scaling, mass_scaling_for(stiffening, model.cuts.volume_fraction));
  }
  return result;
}

}  // namespace quench::heat

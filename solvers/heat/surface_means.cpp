#include "solvers/heat/surface_means.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "solvers/averaging/tiled_values.hpp"
#include "solvers/heat/conduction_paths.hpp"
#include "solvers/heat/surface_tracer.hpp"

namespace quench::heat {

namespace {

// The sums over a cell's patches of one face. Means are weighted by the area, or for a given
// temperature by the conductance. The resistivities of the layers on the way to the
// surface follow, and then the terms of the conditions.
enum PatchSum : std::uint8_t {
  kPatchArea,
  kPatchWeight,
  kPatchDistance,
  kPatchDepth,
  kPatchStiffening,  // the conductance to a given temperature, over that of the staircase
  kPatchOffset,
  kPatchNormal = kPatchOffset + kAxes,
  kPatchSquaredNormal = kPatchNormal + kAxes,
  kPatchLayers = kPatchSquaredNormal + kAxes,
};

// Conditions on a surface often compare the very coordinate that defines it. A strict comparison is
// taken just inside the solid, and one that allows equality holds if it does on either side.
Expr decided_on_surface(const Expr& formula) {
  const auto beside = [](const Expr& node, int side) {
    return Rewriter([&](const Expr& leaf) -> std::optional<Expr> {
      if (leaf.op() != Op::kCoordinate) return std::nullopt;
      return leaf + side * Expr::temporary(static_cast<int>(leaf.leaf().id));
    })(node);
  };
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() == Op::kLess || (node.op() == Op::kLookup && node.leaf().table->is_cellwise))
      return beside(node, -1);
    if (node.op() == Op::kLessEqual) return max(beside(node, -1), beside(node, 1));
    return std::nullopt;
  })(formula);
}

// Adds up patches. Each tile needs its own copy.
class PatchSums {
 public:
  struct Factor {
    int face;
    std::size_t quantity;
    std::optional<Quadrature> profile;  // if the centres of the patches would not resolve it
  };

  // `products` are the terms of each face that vary over the surface. `layers` has the paths for
  // each distinct axis of the conductivity, if they are needed.
  PatchSums(const Model& model, const std::vector<std::vector<Product>>& products,
            std::vector<ConductionPaths> layers, const CellBoxes& cells)
      : model_(&model),
        layers_(std::move(layers)),
        marks_({0}, cells),
        values_(Expr()),
        axes_(model.shape().uses().axes) {
    std::vector<Expr> roots{model.surface_number()};
    std::size_t quantity = 0;
    for (int face = kSurface; face < model.face_count(); ++face) {
      first_.push_back(quantity);
      quantity += kPatchLayers;
      for (const ConductionPaths& paths : layers_) quantity += paths.laws().size();
      for (const Product& product : products[face - kSurface]) {
        Quadrature profile(1, product.profile, cells);
        const bool is_rough = profile.is_unresolved();
        factors_.push_back(
            {face, quantity++, is_rough ? std::optional(std::move(profile)) : std::nullopt});
        const Expr rest = product.facing * (is_rough ? 1 : product.profile);
        roots.push_back(select(product.support, product.support * rest, 0));
      }
    }
    first_.push_back(quantity);
    std::vector<Expr> marks{0};
    for (const Expr& node : formula::post_order(roots)) {
      if (can_jump(node) && node.op() != Op::kEqual && is_spatial(node)) marks.push_back(node);
      if (node.op() == Op::kCoordinate || node.op() == Op::kIndex) axes_ |= node.uses().axes;
    }
    for (Factor& factor : factors_)
      axes_ |= factor.profile ? factor.profile->integrand().axes() : 0;
    for (const ConductionPaths& paths : layers_) axes_ |= paths.axes();
    marks_ = SpatialFormula(marks, cells);
    constexpr int kMostHalvings = 16;
    halvings_ = std::max(marks_.halvings_for_curves(kMostHalvings), 2);
    std::ranges::transform(roots, roots.begin(), decided_on_surface);
    values_ = formula::PointValues(roots);
  }

  [[nodiscard]] AxisSet axes() const { return axes_; }
  void restrict_to(const Box& box) {
    for (ConductionPaths& paths : layers_) paths.restrict_to(box);
  }
  [[nodiscard]] std::size_t quantities() const { return first_.back(); }
  [[nodiscard]] std::size_t first_of(int face) const { return first_[face - kSurface]; }

  // Evaluates the terms at the patch, and gives the face that it belongs to.
  int face_of(const Patch& patch) {
    constexpr double kBeside = 1e-7;
    return static_cast<int>(values_([&](const Expr& leaf) {
      const std::size_t id = leaf.leaf().id;
      if (leaf.op() == Op::kCoordinate) return patch.at[id];
      if (leaf.op() == Op::kIndex) return static_cast<double>(patch.cell[id]);
      if (is_normal(leaf)) return patch.normal[id - kNormal];
      return kBeside * patch.normal[id] * marks_.cells().grid().spacing(static_cast<int>(id));
    }));
  }

  // Cuts the patch where a condition jumps or peaks, and calls add(piece) for each piece.
  template <class Add>
  void divide(const Patch& whole, SurfaceTracer& tracer, const Add& add) {
    for (std::vector pending{std::pair(whole, 0)}; !pending.empty();) {
      const auto [patch, halvings] = pending.back();
      pending.pop_back();
      const Box box = patch.surroundings();
      const bool jumps = marks_.axes() != 0 && marks_.jumps_in(box);
      std::vector<Box> parts =
          jumps ? marks_.cut_at_planes(patch.outline) : std::vector{patch.outline};
      const bool halves = parts.size() == 1 && ((jumps && halvings < halvings_) ||
                                                (!patch.is_flat() && peaks_in(box, halvings)));
      if (halves) parts = subdivided(patch.outline, axes_, 2);
      if (parts.size() == 1) add(patch);
      for (std::size_t i = 0; i < parts.size() && parts.size() > 1; ++i) {
        if (const std::optional<Patch> piece = tracer.piece_of(patch, parts[i]))
          pending.emplace_back(*piece, halvings + (halves ? 1 : 0));
      }
    }
  }

  // face_of() must have just been called for the patch.
  void add(const Patch& patch, int face, const std::function<double&(std::size_t)>& sum_of) {
    const Box box = marks_.cells().box_of(patch.cell);
    const bool is_held = model_->faces[face].temperature.has_value();
    Point direction = patch.normal;
    if (is_held) {
      direction = {};
      direction[patch.axis] = std::copysign(1, patch.offset[patch.axis]);
    }
    double distance = 0;
    double width = 0;
    for (int axis = 0; axis < kAxes; ++axis) {
      distance += patch.offset[axis] * direction[axis];
      width += box[axis].width() * direction[axis] * direction[axis];
    }
    // The least distances bound the stiffness, which a held surface makes up for by slowing. They
    // would thicken a coating, which bounds it anyway.
    distance = std::max(distance, (is_held || !layers_.empty() ? 1e-4 : 0.05) * width);
    const double weight = is_held ? patch.area / distance : patch.area;
    const auto sum = [&](int which) -> double& { return sum_of(first_of(face) + which); };
    sum(kPatchArea) += patch.area;
    sum(kPatchWeight) += weight;
    sum(kPatchDistance) += is_held ? 0 : patch.area * distance;
    const Point centre = centre_of(box);
    const Point end{centre[0] + patch.offset[0], centre[1] + patch.offset[1],
                    centre[2] + patch.offset[2]};
    for (int next = kPatchLayers; ConductionPaths & paths : layers_) {
      for (const double resistivity : paths.resistivities_from(centre, end))
        sum(next++) += (is_held ? weight : weight * distance) * resistivity;
    }
    sum(kPatchDepth) += patch.area * distance / width;
    sum(kPatchStiffening) += is_held ? patch.area * width / (2 * distance) : 0;
    for (int axis = 0; axis < kAxes; ++axis) {
      sum(kPatchOffset + axis) += weight * patch.offset[axis];
      sum(kPatchNormal + axis) += weight * patch.normal[axis];
      sum(kPatchSquaredNormal + axis) += weight * direction[axis] * direction[axis];
    }
    for (std::size_t i = 0; i < factors_.size(); ++i) {
      Factor& factor = factors_[i];
      if (factor.face != face || !std::isfinite(values_[i + 1]) || values_[i + 1] == 0) continue;
      sum_of(factor.quantity) +=
          weight * values_[i + 1] * (factor.profile ? factor.profile->mean(patch.outline) : 1);
    }
  }

 private:
  bool peaks_in(const Box& box, int halvings) {
    constexpr int kMostHalvings = 12;
    return halvings < kMostHalvings && std::ranges::any_of(
                                           factors_,
                                           [&](Factor& factor) {
                                             return factor.profile &&
                                                    !factor.profile->is_smooth_in(box);
                                           });
  }

  const Model* model_;
  std::vector<ConductionPaths> layers_;
  SpatialFormula marks_;  // the jumps of the conditions and of the named pieces
  formula::PointValues values_;
  std::vector<Factor> factors_;
  std::vector<std::size_t> first_;  // each face's first quantity, and the number of all
  AxisSet axes_;
  int halvings_ = 0;
};

// Turns the sums of one face in one cell into means, and amounts per volume. The weight becomes the
// conductance.
void finish_sums(TiledValues::Quantities& sums, Index place, std::size_t first, std::size_t end,
                 std::size_t layers, double volume) {
  const auto sum = [&](std::size_t which) -> double& { return sums[first + which][place]; };
  const double area = sum(kPatchArea);
  if (area == 0) return;
  const double weight = sum(kPatchWeight);
  const double distances = sum(kPatchDistance);
  for (std::size_t which = kPatchOffset; first + which < end; ++which)
    sum(which) /= distances > 0 && which >= kPatchLayers && which < kPatchLayers + layers
                      ? distances
                      : weight;
  sum(kPatchDepth) /= area;
  sum(kPatchStiffening) /= area;
  sum(kPatchWeight) = (distances > 0 ? area * area / distances : weight) / volume;
  sum(kPatchArea) /= volume;
}

bool varies_over_surface(const Product& product) {
  return !(product.support * product.profile * product.facing).is_constant();
}

std::vector<ConductionPaths> layers_of(const Model& model, const Solid& solid,
                                       const CellBoxes& cells) {
  std::vector<ConductionPaths> layers;
  for (int axis = 0; axis < (model.is_isotropic ? 1 : cells.grid().dimensions); ++axis)
    layers.emplace_back(model, solid, axis, cells);
  if (std::ranges::none_of(layers, &ConductionPaths::are_needed)) layers.clear();
  return layers;
}

// The conductivity along each axis between a centre and the surface. mean(i) gives a PatchSum.
std::array<Expr, kAxes> conductivity_to_surface(const Model& model,
                                                std::span<const ConductionPaths> layers,
                                                const std::function<Expr(int)>& mean) {
  std::array<Expr, kAxes> k;
  for (int axis = 0, next = kPatchLayers; axis < kAxes; ++axis) {
    k[axis] = model.is_isotropic && axis > 0 ? k[0] : model.conductivity[axis].value.re;
    if (axis >= std::ssize(layers)) continue;
    Expr resistivity = 0;
    for (const Product& law : layers[axis].laws()) {
      const Expr share = mean(next++);
      resistivity = resistivity + select(share, share / law.rest, 0);
    }
    k[axis] = select(resistivity, 1 / resistivity, k[axis]);
  }
  return k;
}

}  // namespace

SurfaceMeans average_surface(const Model& model, const Solid& solid, const CellCoordinates& cells,
                             const PartMeans& means,
                             const std::vector<std::vector<Expr>>& coefficients) {
  const CellBoxes& boxes = means.cells();
  SurfaceMeans result;
  std::vector<std::vector<Product>> varying;
  for (const std::vector<Expr>& of_face : coefficients) {
    SurfaceMeans::Piece& piece = result.pieces.emplace_back();
    varying.emplace_back();
    for (const Expr& formula : of_face) {
      piece.coefficients.emplace_back();
      for (const Product& product : separate(formula, is_normal)) {
        piece.coefficients.back().push_back(
            {product.support * product.profile * product.facing, product});
        if (varies_over_surface(product)) varying.back().push_back(product);
      }
    }
  }

  const std::vector<ConductionPaths> layers = layers_of(model, solid, boxes);
  int resistivities = 0;
  for (const ConductionPaths& paths : layers)
    resistivities += static_cast<int>(paths.laws().size());
  const bool any_is_held =
      std::ranges::any_of(std::span(model.faces).subspan(kSurface),
                          [](const Face& face) { return face.temperature.has_value(); });
  SurfaceTracer tracer(solid, boxes);
  const PatchSums sums(model, varying, layers, boxes);
  const AxisSet axes = sums.axes();
  std::mutex of_lost;
  const auto fill = [&](const Block& tile, TiledValues::Quantities& values) {
    PatchSums own = sums;
    SurfaceTracer in_tile = tracer;
    if (!boxes.crosses_seam(widened(tile, axes, 2)))
      own.restrict_to(boxes.box_of(widened(tile, axes, 2)));
    const auto add = [&](const Patch& patch, int face) {
      own.add(patch, face,
              [&](std::size_t q) -> double& { return values[q][place_in(tile, patch.cell)]; });
    };
    for (const Patch& exit : any_is_held ? in_tile.exits_of(tile) : std::vector<Patch>()) {
      if (const int face = own.face_of(exit); model.faces[face].temperature) add(exit, face);
    }
    in_tile.find_patches(tile, [&](SurfaceTracer& near, const Patch& patch) {
      own.divide(patch, near, [&](const Patch& piece) {
        const int face = own.face_of(piece);
        const bool is_held = model.faces[face].temperature.has_value();
        if (!is_held && !piece.is_lost) add(piece, face);
        if (!piece.is_lost && (!is_held || patch.is_near_exit)) return;
        const std::scoped_lock lock(of_lost);
        result.pieces[face - kSurface].lost +=
            piece.area * share_in_block(boxes, means.own(), axes, piece.cell);
      });
    });
    for_each_cell(tile, [&](const Index3& cell) {
      for (int face = kSurface; face < model.face_count(); ++face)
        finish_sums(values, place_in(tile, cell), own.first_of(face), own.first_of(face + 1),
                    resistivities, boxes.measure(boxes.box_of(cell)));
    });
  };
  const auto is_needed = [&](const Block& block) { return tracer.comes_near(block); };
  const std::vector<Expr> tiled =
      TiledValues{axes, std::vector<Expr>(sums.quantities()), is_needed, fill}.formulas(
          boxes, means.own());

  for (int face = kSurface; face < model.face_count(); ++face) {
    const auto mean = [&](int which) { return tiled[sums.first_of(face) + which]; };
    const auto placed = [&](int which) { return cells.at_centre(mean(which)); };
    SurfaceMeans::Piece& piece = result.pieces[face - kSurface];
    const bool is_held = model.faces[face].temperature.has_value();
    const std::array<Expr, kAxes> k = conductivity_to_surface(model, layers, mean);
    Expr law = 0;
    for (int axis = 0; axis < cells.grid().dimensions; ++axis) {
      piece.cells.displacement[axis] = placed(kPatchOffset + axis);
      piece.cells.normal[axis] = placed(kPatchNormal + axis);
      const Expr share =
          placed(kPatchSquaredNormal + axis) * (is_held ? model.cuts.section[axis] : 1);
      law = law + (model.is_isotropic ? share : share * cells.at_centre(k[axis]));
    }
    if (model.is_isotropic) law = (is_held ? law : 1) * cells.at_centre(k[0]);
    piece.cells.area = placed(kPatchArea);
    piece.cells.conductance = placed(kPatchWeight) * law;
    piece.cells.depth = placed(kPatchDepth);
    int next = kPatchLayers + resistivities;
    for (std::vector<SurfaceMeans::Term>& terms : piece.coefficients) {
      for (SurfaceMeans::Term& term : terms) {
        if (varies_over_surface(term.product)) term.mean = mean(next++);
      }
    }
    constexpr double kRounding = 1e-6;
    const Expr& filling = model.cuts.filling;
    const Expr stiffening = select(less(0, filling), placed(kPatchStiffening) / filling, 1);
    if (is_held)
      result.slowing = max(result.slowing, select(less(1 + kRounding, stiffening), stiffening, 1));
  }
  return result;
}

}  // namespace quench::heat

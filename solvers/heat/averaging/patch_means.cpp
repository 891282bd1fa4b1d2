#include "solvers/heat/averaging/patch_means.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "solvers/averaging/tiled_values.hpp"
#include "solvers/heat/averaging/surface_tracer.hpp"

namespace quench::heat {

namespace {

// The positions of one face's sums, which become its PatchMeans. The terms of the conditions follow
// the resistivities.
enum PatchSum : std::uint8_t {
  kPatchArea = 0,
  kPatchWeight = 1,
  kPatchDistance = 2,
  kPatchDepth = 3,
  kPatchStiffening = 4,
  kPatchOffset = 5,
  kPatchNormal = kPatchOffset + kAxes,
  kPatchSquaredDirection = kPatchNormal + kAxes,
  kPatchResistivities = kPatchSquaredDirection + kAxes,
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

// The way that heat takes from a cell's centre to one of its patches.
struct WayToPatch {
  Point direction{};
  double distance = 0;
  double width = 0;  // of the cell, in that direction
};

// A given temperature acts along the line between centres, and any other condition along the
// normal.
WayToPatch way_to(const Patch& patch, const Box& cell, bool is_held, bool has_layers) {
  WayToPatch way;
  if (is_held)
    way.direction[patch.axis] = std::copysign(1, patch.offset[patch.axis]);
  else
    way.direction = patch.normal;
  for (int axis = 0; axis < kAxes; ++axis) {
    way.distance += patch.offset[axis] * way.direction[axis];
    way.width += cell[axis].width() * way.direction[axis] * way.direction[axis];
  }
  // The least distances bound the stiffness, which a held surface makes up for by mass scaling.
  // They would thicken a coating, so a coated surface, whose own resistance bounds the stiffness,
  // has next to none.
  way.distance = std::max(way.distance, (is_held || has_layers ? 1e-4 : 0.05) * way.width);
  return way;
}

// The sums of one face in one cell, within those of a whole tile.
struct SumsOfCell {
  TiledValues::Quantities* tile;
  std::size_t first;
  Index place;

  double& operator[](std::size_t which) const { return (*tile)[first + which][place]; }
};

// Adds up the patches of the surface, by cell and by face. Each tile needs its own copy.
class PatchSums {
 public:
  // Takes a piece of a face that no cell of the part can account for.
  using Lose = std::function<void(const Patch& piece, int face)>;

  PatchSums(const Model& model, const std::vector<std::vector<Product>>& terms,
            std::vector<ConductionPaths> layers, const CellBoxes& cells);

  [[nodiscard]] AxisSet axes() const { return axes_; }
  [[nodiscard]] std::size_t quantities() const { return first_.back(); }

  // Sets the quantities in a tile's cells to their means.
  void fill(const Block& tile, SurfaceTracer tracer, TiledValues::Quantities& values,
            const Lose& lose);
  // Picks a face's means from the formulas of all quantities.
  [[nodiscard]] PatchMeans means_of(int face, std::span<const Expr> formulas) const;

 private:
  struct Term {
    int face;
    std::size_t position;               // among the face's sums
    std::optional<Quadrature> profile;  // if the centres of the patches would not resolve it
  };

  [[nodiscard]] bool is_held(int face) const { return model_->faces[face].temperature.has_value(); }
  [[nodiscard]] std::size_t first_of(int face) const { return first_[face - kSurface]; }
  [[nodiscard]] std::size_t count_of(int face) const { return first_of(face + 1) - first_of(face); }

  int face_of(const Patch& patch);
  bool peaks_in(const Box& box, int halvings);
  template <class Take>
  void divide(const Patch& whole, SurfaceTracer& tracer, const Take& take);
  void add(const Patch& patch, int face, const SumsOfCell& sums);
  void normalize(int face, const SumsOfCell& sums, double volume) const;

  const Model* model_;
  std::vector<ConductionPaths> layers_;
  SpatialFormula marks_;         // the jumps of the conditions and of the named pieces
  formula::PointValues values_;  // the face's number, and then the terms
  std::vector<Term> terms_;
  std::vector<std::size_t> first_{0};  // each face's first quantity, and the number of all
  std::size_t first_term_ = kPatchResistivities;  // among a face's sums
  AxisSet axes_;
  int halvings_ = 0;
};

PatchSums::PatchSums(const Model& model, const std::vector<std::vector<Product>>& terms,
                     std::vector<ConductionPaths> layers, const CellBoxes& cells)
    : model_(&model),
      layers_(std::move(layers)),
      marks_({0}, cells),
      values_(Expr()),
      axes_(model.shape().uses().axes) {
  for (const ConductionPaths& paths : layers_) {
    first_term_ += paths.laws().size();
    axes_ |= paths.axes();
  }

  std::vector<Expr> roots{model.surface_number()};
  for (int face = kSurface; face < model.face_count(); ++face) {
    std::size_t position = first_term_;
    for (const Product& product : terms[face - kSurface]) {
      Quadrature profile(1, product.profile, cells);
      const bool is_rough = profile.is_unresolved();
      if (is_rough) axes_ |= profile.integrand().axes();
      terms_.push_back(
          {face, position++, is_rough ? std::optional(std::move(profile)) : std::nullopt});
      const Expr rest = product.facing * (is_rough ? 1 : product.profile);
      roots.push_back(select(product.support, product.support * rest, 0));
    }
    first_.push_back(first_.back() + position);
  }

  std::vector<Expr> marks{0};
  for (const Expr& node : formula::post_order(roots)) {
    if (can_jump(node) && node.op() != Op::kEqual && is_spatial(node)) marks.push_back(node);
    if (node.op() == Op::kCoordinate || node.op() == Op::kIndex) axes_ |= node.uses().axes;
  }
  marks_ = SpatialFormula(marks, cells);
  constexpr int kMostHalvings = 16;
  halvings_ = std::max(marks_.halvings_for_curves(kMostHalvings), 2);
  std::ranges::transform(roots, roots.begin(), decided_on_surface);
  values_ = formula::PointValues(roots);
}

void PatchSums::fill(const Block& tile, SurfaceTracer tracer, TiledValues::Quantities& values,
                     const Lose& lose) {
  const CellBoxes& cells = marks_.cells();
  if (const Block around = widened(tile, axes_, 2); !cells.crosses_seam(around)) {
    for (ConductionPaths& paths : layers_) paths.restrict_to(cells.box_of(around));
  }
  const auto sums_of = [&](int face, const Index3& cell) {
    return SumsOfCell{&values, first_of(face), place_in(tile, cell)};
  };

  // Held faces act where the lines between centres leave the solid.
  if (std::ranges::any_of(std::span(model_->faces).subspan(kSurface),
                          [](const Face& face) { return face.temperature.has_value(); })) {
    for (const Patch& exit : tracer.exits_of(tile)) {
      if (const int face = face_of(exit); is_held(face)) add(exit, face, sums_of(face, exit.cell));
    }
  }

  // The other faces act on their true area. A held piece with no exit nearby cannot act at all.
  tracer.find_patches(tile, [&](SurfaceTracer& near, const Patch& patch) {
    divide(patch, near, [&](const Patch& piece) {
      const int face = face_of(piece);
      if (piece.is_lost || (is_held(face) && !patch.is_near_exit))
        lose(piece, face);
      else if (!is_held(face))
        add(piece, face, sums_of(face, piece.cell));
    });
  });

  for_each_cell(tile, [&](const Index3& cell) {
    for (int face = kSurface; face < model_->face_count(); ++face)
      normalize(face, sums_of(face, cell), cells.measure(cells.box_of(cell)));
  });
}

PatchMeans PatchSums::means_of(int face, std::span<const Expr> formulas) const {
  const std::span<const Expr> own = formulas.subspan(first_of(face), count_of(face));
  const auto by_axis = [&](PatchSum x) { return std::array{own[x], own[x + 1], own[x + 2]}; };
  const auto first_term = own.begin() + static_cast<Index>(first_term_);
  return {.area = own[kPatchArea],
          .conductance = own[kPatchWeight],
          .depth = own[kPatchDepth],
          .stiffening = own[kPatchStiffening],
          .offset = by_axis(kPatchOffset),
          .normal = by_axis(kPatchNormal),
          .squared_direction = by_axis(kPatchSquaredDirection),
          .resistivities = {own.begin() + kPatchResistivities, first_term},
          .terms = {first_term, own.end()}};
}

// Evaluates the terms at the patch, and gives the face that it belongs to.
int PatchSums::face_of(const Patch& patch) {
  constexpr double kBeside = 1e-7;
  return static_cast<int>(values_([&](const Expr& leaf) {
    const std::size_t id = leaf.leaf().id;
    if (leaf.op() == Op::kCoordinate) return patch.at[id];
    if (leaf.op() == Op::kIndex) return static_cast<double>(patch.cell[id]);
    if (is_normal(leaf)) return patch.normal[id - kNormal];
    return kBeside * patch.normal[id] * marks_.cells().grid().spacing(static_cast<int>(id));
  }));
}

bool PatchSums::peaks_in(const Box& box, int halvings) {
  constexpr int kMostHalvings = 12;
  const auto peaks = [&](Term& term) { return term.profile && !term.profile->is_smooth_in(box); };
  return halvings < kMostHalvings && std::ranges::any_of(terms_, peaks);
}

// Cuts the patch where a condition jumps or peaks, and calls take(piece) for each piece.
template <class Take>
void PatchSums::divide(const Patch& whole, SurfaceTracer& tracer, const Take& take) {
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
    if (parts.size() == 1) take(patch);
    for (std::size_t i = 0; i < parts.size() && parts.size() > 1; ++i) {
      if (const std::optional<Patch> piece = tracer.piece_of(patch, parts[i]))
        pending.emplace_back(*piece, halvings + (halves ? 1 : 0));
    }
  }
}

// face_of() must have just been called for the patch, because it evaluates the terms.
void PatchSums::add(const Patch& patch, int face, const SumsOfCell& sums) {
  const Box box = marks_.cells().box_of(patch.cell);
  const bool held = is_held(face);
  const auto [direction, distance, width] = way_to(patch, box, held, !layers_.empty());
  const double weight = held ? patch.area / distance : patch.area;
  sums[kPatchArea] += patch.area;
  sums[kPatchWeight] += weight;
  sums[kPatchDepth] += patch.area * distance / width;
  if (held)
    sums[kPatchStiffening] += patch.area * width / (2 * distance);
  else
    sums[kPatchDistance] += patch.area * distance;
  for (int axis = 0; axis < kAxes; ++axis) {
    sums[kPatchOffset + axis] += weight * patch.offset[axis];
    sums[kPatchNormal + axis] += weight * patch.normal[axis];
    sums[kPatchSquaredDirection + axis] += weight * direction[axis] * direction[axis];
  }

  const Point centre = centre_of(box);
  const Point end{centre[0] + patch.offset[0], centre[1] + patch.offset[1],
                  centre[2] + patch.offset[2]};
  for (int next = kPatchResistivities; ConductionPaths & paths : layers_) {
    for (const double resistivity : paths.resistivities_from(centre, end))
      sums[next++] += (held ? weight : weight * distance) * resistivity;
  }

  for (std::size_t i = 0; i < terms_.size(); ++i) {
    Term& term = terms_[i];
    const double value = values_[i + 1];
    if (term.face != face || !std::isfinite(value) || value == 0) continue;
    sums[term.position] += weight * value * (term.profile ? term.profile->mean(patch.outline) : 1);
  }
}

// Turns the sums into means, and amounts per volume. The weight becomes the conductance.
void PatchSums::normalize(int face, const SumsOfCell& sums, double volume) const {
  const double area = sums[kPatchArea];
  if (area == 0) return;
  const double weight = sums[kPatchWeight];
  const double distances = sums[kPatchDistance];
  for (std::size_t which = kPatchOffset; which < count_of(face); ++which) {
    const bool is_resistivity = which >= kPatchResistivities && which < first_term_;
    sums[which] /= is_resistivity && distances > 0 ? distances : weight;
  }
  sums[kPatchDepth] /= area;
  sums[kPatchStiffening] /= area;
  sums[kPatchWeight] = (distances > 0 ? area * area / distances : weight) / volume;
  sums[kPatchArea] /= volume;
}

}  // namespace

std::vector<PatchMeans> average_patches(const Model& model, const Solid& solid,
                                        const PartMeans& means,
                                        const std::vector<std::vector<Product>>& terms,
                                        const std::vector<ConductionPaths>& layers) {
  const CellBoxes& cells = means.cells();
  SurfaceTracer tracer(solid, cells);
  const PatchSums sums(model, terms, layers, cells);

  std::vector<double> lost(model.face_count());
  std::mutex of_lost;
  const PatchSums::Lose lose = [&](const Patch& piece, int face) {
    const std::scoped_lock lock(of_lost);
    lost[face] += piece.area * share_in_block(cells, means.own(), sums.axes(), piece.cell);
  };
  const TiledValues tiles{.axes = sums.axes(),
                          .elsewhere = std::vector<Expr>(sums.quantities()),
                          .is_needed = [&](const Block& block) { return tracer.comes_near(block); },
                          .fill =
                              [&](const Block& tile, TiledValues::Quantities& values) {
                                PatchSums(sums).fill(tile, tracer, values, lose);
                              }};
  const std::vector<Expr> formulas = tiles.formulas(cells, means.own());

  std::vector<PatchMeans> result;
  for (int face = kSurface; face < model.face_count(); ++face) {
    result.push_back(sums.means_of(face, formulas));
    result.back().lost = lost[face];
  }
  return result;
}

}  // namespace quench::heat

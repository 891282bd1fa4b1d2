#include "solvers/heat/surface_means.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "solvers/averaging/tiled_values.hpp"
#include "solvers/heat/surface_tracer.hpp"

namespace quench::heat {

namespace {

// The sums over a cell's patches of one face. Means are weighted by the area, or for a given
// temperature by the conductance. The sums for the terms of the conditions follow.
enum PatchSum : std::uint8_t {
  kPatchArea,
  kPatchWeight,
  kPatchResistance,  // the mean of the distance over the conductivity's factor of position
  kPatchDepth,
  kPatchStiffening,  // the conductance to a given temperature, over that of the staircase
  kPatchOffset,
  kPatchNormal = kPatchOffset + kAxes,
  kPatchSquaredNormal = kPatchNormal + kAxes,
  kPatchTerms = kPatchSquaredNormal + kAxes,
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

  // `products` are the terms of each face that vary over the surface. `conductivity` is a factor
  // of position, for layers between a centre and the surface.
  PatchSums(const Model& model, const std::vector<std::vector<Product>>& products,
            const Expr& conductivity, const CellBoxes& cells)
      : model_(&model),
        conductivity_({conductivity}, cells),
        marks_({0}, cells),
        values_(Expr()),
        axes_(model.shape().uses().axes) {
    std::vector<Expr> roots{model.surface_number()};
    std::size_t quantity = 0;
    for (int face = kSurface; face < model.face_count(); ++face) {
      first_.push_back(quantity);
      quantity += kPatchTerms;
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
    marks_ = SpatialFormula(marks, cells);
    constexpr int kMostHalvings = 16;
    halvings_ = std::max(marks_.halvings_for_curves(kMostHalvings), 2);
    std::ranges::transform(roots, roots.begin(), decided_on_surface);
    values_ = formula::PointValues(roots);
  }

  [[nodiscard]] AxisSet axes() const { return axes_ | conductivity_.axes(); }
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
    // The least distances bound the stiffness, which a held surface makes up for by slowing.
    distance = std::max(distance, (is_held ? 1e-4 : 0.05) * width);
    const double resistance = distance * resistivity_towards(patch, centre_of(box));
    const double weight = is_held ? patch.area / resistance : patch.area;
    const auto sum = [&](int which) -> double& { return sum_of(first_of(face) + which); };
    sum(kPatchArea) += patch.area;
    sum(kPatchWeight) += weight;
    sum(kPatchResistance) += is_held ? 0 : patch.area * resistance;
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

  // The mean of 1 / conductivity on the way from the centre to the patch.
  double resistivity_towards(const Patch& patch, const Point& centre) {
    const double at_centre = conductivity_.at(centre);
    if (conductivity_.axes() == 0) return 1 / at_centre;
    const Point end{centre[0] + patch.offset[0], centre[1] + patch.offset[1],
                    centre[2] + patch.offset[2]};
    std::vector<SpatialFormula::Crossing> ends = conductivity_.crossings(centre, end);
    ends.push_back({1});
    double sum = 0;
    double begin = 0;
    for (const SpatialFormula::Crossing& crossing : ends) {
      const double value = conductivity_.at(between(centre, end, (begin + crossing.at) / 2));
      sum += (crossing.at - std::exchange(begin, crossing.at)) / (value > 0 ? value : at_centre);
    }
    return sum;
  }

  const Model* model_;
  SpatialFormula conductivity_;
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
                 double volume) {
  const auto sum = [&](std::size_t which) -> double& { return sums[first + which][place]; };
  const double area = sum(kPatchArea);
  if (area == 0) return;
  const double weight = sum(kPatchWeight);
  for (std::size_t which = kPatchOffset; first + which < end && weight > 0; ++which)
    sum(which) /= weight;
  sum(kPatchDepth) /= area;
  sum(kPatchStiffening) /= area;
  sum(kPatchWeight) =
      (sum(kPatchResistance) > 0 ? area * area / sum(kPatchResistance) : weight) / volume;
  sum(kPatchArea) /= volume;
}

bool varies_over_surface(const Product& product) {
  return !(product.support * product.profile * product.facing).is_constant();
}

// The conductivity as a factor of position, if the way to the surface must follow that, and the
// rest.
Product conductivity_near_surface(const Model& model, const Solid& solid, const CellBoxes& cells) {
  const Expr& k = model.conductivity[0].value.re;
  const std::vector<Product> laws = separate_laws(k);
  if (!model.is_isotropic || laws.size() != 1 || laws[0].spatial().is_constant())
    return {.rest = k};
  const Expr factor = select(solid.shape, laws[0].spatial(), 0);
  return SpatialFormula({factor}, cells).cuts_cells()
             ? Product{.profile = factor, .rest = laws[0].rest}
             : Product{.rest = k};
}

}  // namespace

SurfaceMeans average_surface(const Model& model, const Solid& solid, const CellCoordinates& cells,
                             const PartMeans& means, const Expr& filling) {
  const CellBoxes& boxes = means.cells();
  SurfaceMeans result;
  std::vector<std::vector<Product>> varying;
  std::array<bool, 2> has{};  // a face of given temperature, and one with any other condition
  for (int face = kSurface; face < model.face_count(); ++face) {
    const Face& own = model.faces[face];
    if (model.is_traced(face)) has.at(own.temperature ? 0 : 1) = true;
    SurfaceMeans::Piece& piece = result.pieces.emplace_back();
    varying.emplace_back();
    for (const Formula& formula : own.formulas()) {
      piece.coefficients.emplace_back();
      for (const Product& product : separate(formula.value.re, is_normal)) {
        piece.coefficients.back().push_back(
            {product.support * product.profile * product.facing, product});
        if (varies_over_surface(product)) varying.back().push_back(product);
      }
    }
  }

  const Product k = conductivity_near_surface(model, solid, boxes);
  SurfaceTracer tracer(solid, boxes);
  const PatchSums sums(model, varying, k.profile, boxes);
  const AxisSet axes = sums.axes();
  std::mutex of_lost;
  const auto fill = [&](const Block& tile, TiledValues::Quantities& values) {
    PatchSums own = sums;
    const auto add = [&](const Patch& patch, bool to_held_faces) {
      const int face = own.face_of(patch);
      if (model.faces[face].temperature.has_value() != to_held_faces) return;
      if (!patch.is_lost) {
        own.add(patch, face,
                [&](std::size_t q) -> double& { return values[q][place_in(tile, patch.cell)]; });
        return;
      }
      const std::scoped_lock lock(of_lost);
      result.pieces[face - kSurface].lost +=
          patch.area * share_in_block(boxes, means.own(), axes, patch.cell);
    };
    for (const Patch& exit : has[0] ? SurfaceTracer(tracer).exits_of(tile) : std::vector<Patch>())
      add(exit, true);
    SurfaceTracer in_tile = tracer;
    for (const Patch& patch : has[1] ? in_tile.patches_of(tile) : std::vector<Patch>())
      own.divide(patch, in_tile, [&](const Patch& piece) { add(piece, false); });
    for_each_cell(tile, [&](const Index3& cell) {
      for (int face = kSurface; face < model.face_count(); ++face)
        finish_sums(values, place_in(tile, cell), own.first_of(face), own.first_of(face + 1),
                    boxes.measure(boxes.box_of(cell)));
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
    Expr law = model.is_isotropic ? k.rest : 0;
    for (int axis = 0; axis < cells.grid().dimensions; ++axis) {
      piece.cells.displacement[axis] = placed(kPatchOffset + axis);
      piece.cells.normal[axis] = placed(kPatchNormal + axis);
      if (!model.is_isotropic)
        law = law + mean(kPatchSquaredNormal + axis) * model.conductivity[axis].value.re;
    }
    piece.cells.area = placed(kPatchArea);
    piece.cells.conductance = placed(kPatchWeight) * cells.at_centre(law);
    piece.cells.depth = placed(kPatchDepth);
    int next = kPatchTerms;
    for (std::vector<SurfaceMeans::Term>& terms : piece.coefficients) {
      for (SurfaceMeans::Term& term : terms) {
        if (varies_over_surface(term.product)) term.mean = mean(next++);
      }
    }
    constexpr double kRounding = 1e-6;
    const Expr stiffening = select(less(0, filling), placed(kPatchStiffening) / filling, 1);
    if (model.faces[face].temperature)
      result.slowing = max(result.slowing, select(less(1 + kRounding, stiffening), stiffening, 1));
  }
  return result;
}

}  // namespace quench::heat

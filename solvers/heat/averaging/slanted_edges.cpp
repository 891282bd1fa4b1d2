#include "solvers/heat/averaging/slanted_edges.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "solvers/averaging/separation.hpp"
#include "solvers/averaging/tiled_values.hpp"

namespace quench::heat {

namespace {

// The quantities of a cell, each by axis. The first two are excesses over 1, on its lower face.
enum EdgeQuantity : std::uint8_t {
  kStretch = 0,
  kThickness = kStretch + kAxes,
  kEdgeNormal = kThickness + kAxes,
  kEdgeQuantities = kEdgeNormal + kAxes,
};

// The conductivity that tells conductors from their surroundings, or 1 if its jumps may move.
Expr typical_conductivity(const Model& model, const Clock& clock) {
  Expr sum = 0;
  for (const Formula& k : model.distinct_conductivities()) sum = sum + k.value.re;
  const bool moves = std::ranges::any_of(formula::post_order({&sum, 1}), [](const Expr& node) {
    return can_jump(node) && node.uses().axes != 0 && !is_static(node);
  });
  const Expr typical = abs(at_typical_state(frozen(sum, clock)));
  return !moves && is_spatial(typical) ? typical : 1;
}

// The share of the staircase's loss that remains if the surroundings conduct `ratio` times as well.
// It is twice the mean gap between the arithmetic and the harmonic mean, over the lines that cross.
double share_of_loss(double ratio) {
  return ratio > 0 ? 1 + ratio + 2 * ratio * std::log(ratio) / (1 - ratio) : 1;
}

// Works out the quantities of one tile.
class EdgeTracer {
 public:
  // The roots of `formula` are the conductivity and the solid's shape. The centres are moved to
  // `level` along the axes `moved`.
  EdgeTracer(SpatialFormula formula, SpatialFormula part, const Block& tile, AxisSet moved = 0,
             const Point& level = {})
      : formula_(std::move(formula)),
        around_(widened(tile, formula_.axes(), 2)),
        centres_(around_.points()) {
    if (!cells().crosses_seam(around_)) {
      formula_.restrict_to(cells().box_of(around_));
      part.restrict_to(cells().box_of(around_));
    }
    place_centres(part, moved, level);
    // A centre on the edge belongs to the better conductor, to which its lines join it.
    for_each_pair([&](Centre& own, const Centre& next) {
      if (is_worse(own, next) && !std::exchange(own.is_settled, true))
        own.conductivity = std::max(own.conductivity, conductivity_beside(own, -1));
    });
    for_each_pair([](Centre& own, const Centre& next) { own.is_at_edge |= is_worse(next, own); });
  }

  std::array<double, kEdgeQuantities> quantities_of(const Index3& cell) {
    std::array<double, kEdgeQuantities> all{};
    for (int axis = 0; axis < kAxes; ++axis) {
      if (!(formula_.curved_axes() & axis_bit(axis))) continue;
      const FaceSize lower = face_above(beside(cell, axis, -1), axis);
      all[kStretch + axis] = lower.stretch - 1;
      all[kThickness + axis] = lower.thickness - 1;
      if (const auto normal = lower.normal ? lower.normal : face_above(cell, axis).normal)
        std::ranges::copy(*normal, all.begin() + kEdgeNormal);
    }
    return all;
  }

  // The lesser conductivity of the centres on either side of a cell's lower face.
  [[nodiscard]] double conductivity_below(const Index3& cell, int axis) const {
    const std::optional<Centre>& own = centres_[place_in(around_, cell)];
    const std::optional<Centre>& next = centres_[place_in(around_, beside(cell, axis, -1))];
    return own && next ? std::min(own->conductivity, next->conductivity) : 0;
  }

 private:
  static constexpr double kWorse = 0.9;  // a jump to more than this share is no edge

  struct Centre {
    Point at;
    Point widths;
    double conductivity;
    bool is_in_part;
    bool is_settled = false;
    bool is_at_edge = false;  // whether a neighbour conducts worse
  };
  // Where the line from a centre to the next leaves the conductor.
  struct Exit {
    double distance;
    Point normal;
    double share;       // of the loss
    double resistance;  // of the whole line, over what it would be in the conductor
    bool is_plane_of_solid;
  };
  struct FaceSize {
    double stretch = 1;
    double thickness = 1;
    std::optional<Point> normal;  // of an edge that stretches it
  };

  [[nodiscard]] const CellBoxes& cells() const { return formula_.cells(); }

  static Index3 beside(Index3 cell, int axis, int side) {
    cell[axis] += side;
    return cell;
  }

  static bool is_worse(const Centre& centre, const Centre& other) {
    return other.is_in_part &&
           (!centre.is_in_part || centre.conductivity < kWorse * other.conductivity);
  }

  double conductivity_beside(const Centre& centre, int side) {
    Point near = centre.at;
    for (int axis = 0; axis < kAxes; ++axis)
      near[axis] += side * kOffCentre[axis] * centre.widths[axis];
    const double k = formula_.at(near);
    return formula_[1] != 0 && k > 0 ? k : 0;
  }

  void place_centres(SpatialFormula& part, AxisSet moved, const Point& level) {
    std::array<std::vector<std::optional<Interval>>, kAxes> spans;
    for (int axis = 0; axis < kAxes; ++axis) {
      for (Index i = 0; i < around_.count[axis]; ++i) {
        Index3 cell{};
        cell[axis] = around_.first[axis] + i;
        const std::optional<Index3> image = cells().wrapped(cell);
        spans[axis].push_back(image ? std::optional(cells().box_of(*image)[axis]) : std::nullopt);
      }
    }
    for_each_cell(around_, [&](const Index3& cell) {
      Centre centre{};
      for (int axis = 0; axis < kAxes; ++axis) {
        const std::optional<Interval>& span = spans[axis][cell[axis] - around_.first[axis]];
        if (!span) return;
        centre.at[axis] = (span->lower + span->upper) / 2;
        centre.widths[axis] = span->width();
      }
      centre.is_in_part = part.axes() == 0 || part.at(centre.at) != 0;
      for (int axis = 0; axis < kAxes; ++axis) {
        if (moved & axis_bit(axis)) centre.at[axis] = level[axis];
      }
      centre.conductivity = conductivity_beside(centre, 1);
      centres_[place_in(around_, cell)] = centre;
    });
  }

  // Calls visit(centre, neighbour) both ways round.
  template <class Visit>
  void for_each_pair(const Visit& visit) {
    for (int axis = 0; axis < kAxes; ++axis) {
      for_each_cell(around_.slice(axis, 0, around_.count[axis] - 1), [&](const Index3& cell) {
        std::optional<Centre>& lower = centres_[place_in(around_, cell)];
        std::optional<Centre>& upper = centres_[place_in(around_, beside(cell, axis, 1))];
        if (!lower || !upper) return;
        visit(*lower, *upper);
        visit(*upper, *lower);
      });
    }
  }

  [[nodiscard]] bool is_at_edge(const Index3& cell) const {
    const std::optional<Centre>& centre = centres_[place_in(around_, cell)];
    return centre && centre->is_at_edge;
  }

  // The segment overlaps both centres, because either may lie on the edge.
  std::optional<Exit> trace(const Centre& own, const Centre& next, int axis, int side) {
    constexpr double kOverlap = 1e-3;
    const double length = std::midpoint(own.widths[axis], next.widths[axis]);
    Point from = own.at;
    Point to = own.at;
    from[axis] -= side * kOverlap * length;
    to[axis] += side * (1 + kOverlap) * length;
    const std::vector<SpatialFormula::Crossing> ends = formula_.crossings(from, to);
    for (std::size_t i = 0; i < ends.size(); ++i) {
      const auto towards = [&](double other) {
        return formula_.at(between(from, to, std::midpoint(ends[i].at, other)));
      };
      const double before = towards(i > 0 ? ends[i - 1].at : 0);
      if (formula_[1] == 0) continue;
      const double after = towards(i + 1 < ends.size() ? ends[i + 1].at : 1);
      const bool leaves_solid = formula_[1] == 0;
      if (!leaves_solid && !(after < kWorse * before)) continue;
      const double place = ends[i].at * (1 + 2 * kOverlap) - kOverlap;
      const double ratio = leaves_solid ? 0 : after / before;
      return Exit{length * place, formula_.normal_at(ends[i], from, to), share_of_loss(ratio),
                  place + std::max(1 - place, kOverlap) / ratio,
                  leaves_solid && ends[i].plane >= 0};
    }
    return std::nullopt;
  }

  std::optional<Exit> traced(const Index3& cell, int axis, int side) {
    const Index place = place_in(around_, cell);
    const auto [known, is_new] =
        exits_.try_emplace(kBoxFaces * place + (2 * axis + (side + 1) / 2));
    if (is_new) {
      known->second =
          trace(centres_[place].value(),
                centres_[place_in(around_, beside(cell, axis, side))].value(), axis, side);
    }
    return known->second;
  }

  std::optional<Exit> exit_from(const Index3& cell, int axis, int side) {
    const std::optional<Centre>& own = centres_[place_in(around_, cell)];
    const std::optional<Centre>& next = centres_[place_in(around_, beside(cell, axis, side))];
    return own && next && is_worse(*next, *own) ? traced(cell, axis, side) : std::nullopt;
  }

  // A line that leaves a conductor takes on the resistance that the stretched face behind it has
  // lost, so that heat still crosses the edge rightly.
  FaceSize face_above(const Index3& lower, int axis) {
    const Index3 upper = beside(lower, axis, 1);
    if (!is_at_edge(lower) && !is_at_edge(upper)) return {};
    const std::optional<Exit> upwards = exit_from(lower, axis, 1);
    const std::optional<Exit> exit = upwards ? upwards : exit_from(upper, axis, -1);
    if (!exit) return face_in_conductor(lower, axis);
    const FaceSize behind = face_in_conductor(upwards ? beside(lower, axis, -1) : upper, axis);
    if (behind.stretch <= 1 || !std::isfinite(exit->resistance)) return {};
    return {1 / (1 + (1 - 1 / behind.stretch) / exit->resistance), 1, behind.normal};
  }

  FaceSize face_in_conductor(const Index3& lower, int axis) {
    const Index3 upper = beside(lower, axis, 1);
    const std::optional<Centre>& first = centres_[place_in(around_, lower)];
    const std::optional<Centre>& second = centres_[place_in(around_, upper)];
    FaceSize face;
    if (!first || !second || !first->is_in_part || !second->is_in_part ||
        exit_from(lower, axis, 1) || exit_from(upper, axis, -1))
      return face;
    for (const int across : axes_in(formula_.axes() & ~axis_bit(axis))) {
      double thickness = 1;
      for (const int side : {-1, 1}) {
        const std::array exits{exit_from(lower, across, side), exit_from(upper, across, side)};
        const std::optional<Exit>& exit = exits[0] ? exits[0] : exits[1];
        if (!exit) continue;
        const double reach =
            reach_of(exits, axis, across, first->widths[axis], second->widths[axis]);
        // Longer faces would shorten the explicit steps, and gain about 2% in a strip of two cells.
        const double width = first->widths[across];
        const double excess =
            std::clamp(reach - width / 2, -width / 2, std::max(width, first->widths[axis])) / width;
        if (exit->is_plane_of_solid && exits[0] && exits[1]) thickness += excess;
        if (std::fabs(exit->normal[axis]) < kLeastSlant) continue;
        // In 3D, stretching along either axis would do on average, so each takes its share.
        const double sine = std::hypot(exit->normal[across], exit->normal[kAxes - axis - across]);
        const double cosine = sine > 0 ? exit->normal[across] / sine : 0;
        face.stretch += exit->share * cosine * cosine * excess;
        face.normal = exit->normal;
      }
      face.thickness *= std::max(thickness, kLeastSize);
    }
    // A thin barrier may lie between the two centres.
    if (face.normal && traced(lower, axis, 1)) return {};
    face.stretch = std::max(face.stretch, kLeastSize);
    return face;
  }

  // The distance from the middle of a face to the edge, from the exits of the cells on either side.
  static double reach_of(const std::array<std::optional<Exit>, 2>& exits, int axis, int across,
                         double lower_width, double upper_width) {
    const auto& [lower, upper] = exits;
    if (lower && upper) {
      return std::lerp(lower->distance, upper->distance, lower_width / (lower_width + upper_width));
    }
    const Exit& exit = lower ? *lower : upper.value();
    const double to_face = lower ? lower_width / 2 : -upper_width / 2;
    return exit.distance -
           to_face * exit.normal[axis] / std::max(std::fabs(exit.normal[across]), kLeastSlant);
  }

  static constexpr double kLeastSize = 0.1;
  static constexpr double kLeastSlant = 1e-6;

  SpatialFormula formula_;
  Block around_;
  std::vector<std::optional<Centre>> centres_;            // there is none beyond a wall
  std::unordered_map<Index, std::optional<Exit>> exits_;  // by cell and direction
};

// Planes cut this layer of cells into slices, such as a board and its tracks, which conduct in
// parallel. So a face's stretch is the mean of theirs, weighted by their conductances.
void average_slices(const SpatialFormula& formula, const SpatialFormula& part, const Block& layer,
                    AxisSet flat, const Block& tile, TiledValues::Quantities& values) {
  Box box = formula.cells().box_of(layer);
  for (const int axis : axes_in(kAllAxes & ~flat)) box[axis] = Interval::point(box[axis].upper);
  const std::vector<Box> slices = formula.cut_at_planes(box);
  if (slices.size() == 1) return;
  std::vector<Point> weights(layer.points());
  for (const Box& slice : slices) {
    EdgeTracer tracer(formula, part, layer, flat, centre_of(slice));
    for_each_cell(layer, [&](const Index3& cell) {
      const std::array own = tracer.quantities_of(cell);
      const Point normal{own[kEdgeNormal], own[kEdgeNormal + 1], own[kEdgeNormal + 2]};
      const Index place = place_in(tile, cell);
      for (const int axis : axes_in(formula.axes())) {
        if (normal != Point{}) values[kEdgeNormal + axis][place] = normal[axis];
        const double weight =
            formula.cells().measure(slice) * tracer.conductivity_below(cell, axis);
        if (!(weight > 0) || !std::isfinite(weight)) continue;
        double& all = weights[place_in(layer, cell)][axis];
        all += weight;
        double& stretch = values[kStretch + axis][place];
        stretch = std::lerp(stretch, own[kStretch + axis], weight / all);
      }
    });
  }
}

void fill_edges(SpatialFormula formula, const SpatialFormula& part, const Block& tile,
                TiledValues::Quantities& values) {
  EdgeTracer tracer(formula, part, tile);
  for_each_cell(tile, [&](const Index3& cell) {
    for (std::size_t i = 0; const double value : tracer.quantities_of(cell))
      values[i++][place_in(tile, cell)] = value;
  });
  const AxisSet curved =
      formula.curved_axes_in(formula.cells().box_of(widened(tile, formula.axes(), 1)));
  const AxisSet flat = formula.axes() & ~curved;
  if (curved == 0 || flat == 0) return;
  // A curve takes two axes, so one is left.
  const int axis = std::countr_zero(flat);
  for (Index layer = 0; layer < tile.count[axis]; ++layer)
    average_slices(formula, part, tile.slice(axis, layer, 1), flat, tile, values);
}

}  // namespace

std::optional<SlantedEdges> find_slanted_edges(const Model& model, const Solid& solid,
                                               const Clock& clock, const CellCoordinates& cells,
                                               const PartMeans& means) {
  const CellBoxes& boxes = means.cells();
  const SpatialFormula whole({typical_conductivity(model, clock), solid.shape}, boxes);
  if (whole.curved_axes() == 0) return std::nullopt;
  SpatialFormula jumps = whole;
  const SpatialFormula part({solid.part}, boxes);
  const auto is_needed = [&](const Block& block) {
    const Block around = widened(block, whole.axes(), 1);
    return boxes.crosses_seam(around) || jumps.jumps_in(boxes.box_of(around));
  };
  const auto fill = [&](const Block& tile, TiledValues::Quantities& values) {
    fill_edges(whole, part, tile, values);
  };
  const std::vector<Expr> tiled =
      TiledValues{whole.axes(), std::vector<Expr>(kEdgeQuantities), is_needed, fill}.formulas(
          boxes, means.own());
  SlantedEdges edges;
  for (const int axis : axes_in(whole.curved_axes())) {
    edges.stretch[axis] = 1 + cells.at_centre(tiled[kStretch + axis]);
    edges.normal[axis] = cells.at_centre(tiled[kEdgeNormal + axis]);
    edges.thickness[axis] = 1 + cells.at_centre(tiled[kThickness + axis]);
  }
  return edges;
}

bool has_slanted_edges(const Model& model, const Stage& stage) {
  const Expr shape = is_spatial(model.shape()) ? model.shape() : 1;
  const CellBoxes boxes(stage.grid, periodic_axes(stage.boundaries));
  return SpatialFormula({typical_conductivity(model, stage.clock_at(0)), shape}, boxes)
             .curved_axes() != 0;
}

}  // namespace quench::heat

#include "solvers/heat/averaging/thin_conductors.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace quench::heat {

namespace {

constexpr double kGoodContrast = 3;  // of a good conductor with what lies on either side of it
// The cells follow a round wire less well than a foil, so it must be this many times as thick.
constexpr double kMarginOfWire = 2.2;

Point moved(const Point& from, const Point& direction, double distance) {
  return {from[0] + distance * direction[0], from[1] + distance * direction[1],
          from[2] + distance * direction[2]};
}

// The unit vector along what `way` has across a unit normal.
Point across(const Point& way, const Point& normal) {
  const Point rest = moved(way, normal, -dot(way, normal));
  return moved({}, rest, 1 / std::sqrt(dot(rest, rest)));
}

bool is_along_an_axis(const Point& unit) {
  return std::ranges::any_of(unit, [](double part) { return std::fabs(part) > 1 - 1e-8; });
}

class ConductorSearch {
 public:
  ConductorSearch(const Expr& conductivity, const CellBoxes& cells)
      : formula_({conductivity}, cells), grid_(cells.grid()) {}

  // Lines along the axes, spread evenly by Kronecker's sequence, sample the volume.
  ThinConductors run() && {
    constexpr std::array kIrrationals{0.7548776662466927, 0.5698402909980532};
    const int lines = std::popcount(formula_.axes()) < kAxes || formula_.is_long() ? 56 : 400;
    for (const int axis : axes_in(formula_.curved_axes())) {
      for (int line = 1; line <= lines; ++line) {
        Point from = grid_.lower;
        for (int i = 0; const int other : other_axes(axis))
          from[other] += std::fmod(line * kIrrationals.at(i++), 1) * grid_.length(other);
        Point to = from;
        to[axis] = grid_.upper[axis];
        weigh_line(from, to);
      }
    }
    found_.share = in_all_ > 0 ? in_thin_ / in_all_ : 0;
    return found_;
  }

 private:
  // A stretch of a segment over which the conductivity stays within kGoodContrast.
  struct Layer {
    SpatialFormula::Crossing entry;
    SpatialFormula::Crossing exit;
    double conductivity;
    bool is_good = false;
  };
  // The middle of a thin layer, and the normals of its two sides.
  struct Section {
    Point middle;
    std::array<Point, 2> normals;
    double thickness;
  };

  std::vector<Layer> layers_along(const Point& from, const Point& to) {
    const std::vector<SpatialFormula::Crossing> ends = formula_.ends_of_pieces(from, to);
    std::vector<Layer> layers;
    for (SpatialFormula::Crossing entry{0}; const SpatialFormula::Crossing& end : ends) {
      const double value = formula_.at(between(from, to, std::midpoint(entry.at, end.at)));
      const double k = std::isfinite(value) ? value : 0;
      if (layers.empty() || k > kGoodContrast * layers.back().conductivity ||
          layers.back().conductivity > kGoodContrast * k)
        layers.push_back({entry, end, k});
      entry = layers.back().exit = end;
    }
    for (std::size_t i = 1; i + 1 < layers.size(); ++i) {
      layers[i].is_good =
          layers[i].conductivity > std::max(layers[i - 1].conductivity, layers[i + 1].conductivity);
    }
    return layers;
  }

  // The widths of the cell that holds a point, or nothing beyond the box.
  [[nodiscard]] std::optional<Point> widths_at(const Point& point) const {
    Point widths{};
    for (const int axis : axes_in(formula_.axes())) {
      if (!Interval{grid_.lower[axis], grid_.upper[axis]}.contains(point[axis]))
        return std::nullopt;
      Index3 cell{};
      cell[axis] = std::clamp<Index>(std::llround(grid_.index_of(axis, point[axis])), 0,
                                     grid_.points[axis] - 1);
      widths[axis] = formula_.cells().box_of(cell)[axis].width();
    }
    return widths;
  }

  // A good layer near the point, if it is so thin that the cells whose centres it holds need not
  // share their faces, or less than `margin` times that.
  std::optional<Section> thin_section(const Point& near, const Point& normal, double margin) {
    std::optional<Point> widths = widths_at(near);
    if (!widths) return std::nullopt;
    for (int axis = 0; axis < kAxes; ++axis) (*widths)[axis] *= std::fabs(normal[axis]);
    const double enough = margin * (dot(*widths, {1, 1, 1}) - std::ranges::min(*widths));
    // `near` may lie exactly on a side of the layer. An irrational share of the segment keeps it
    // from the points at which the search bisects.
    const Point from = moved(near, normal, -1.4142 * enough);
    const Point to = moved(from, normal, 3 * enough);
    for (const Layer& layer : layers_along(from, to)) {
      const double thickness = 3 * enough * (layer.exit.at - layer.entry.at);
      if (!layer.is_good || thickness >= enough) continue;
      return Section{
          between(from, to, std::midpoint(layer.entry.at, layer.exit.at)),
          {formula_.normal_at(layer.entry, from, to), formula_.normal_at(layer.exit, from, to)},
          thickness};
    }
    return std::nullopt;
  }

  // Whether the layer stays thin for several cells in that direction, as a grain does not.
  bool goes_on(Section section, Point direction, double margin) {
    constexpr int kSteps = 4;
    const Point start = section.middle;
    double way = 0;
    for (int step = 0; step < kSteps; ++step) {
      const Point normal = section.normals.front();
      direction = across(direction, normal);
      const std::optional<Point> widths = widths_at(section.middle);
      if (!widths || !std::isfinite(direction[0]) || is_along_an_axis(direction)) return false;
      double cells_per_length = 0;
      for (const int axis : axes_in(formula_.axes()))
        cells_per_length = std::hypot(cells_per_length, direction[axis] / (*widths)[axis]);
      way += 1 / cells_per_length;
      const std::optional<Section> next =
          thin_section(moved(section.middle, direction, 1 / cells_per_length), normal, margin);
      if (!next) return false;
      section = *next;
    }
    const Point chord = moved(section.middle, start, -1);
    return std::sqrt(dot(chord, chord)) > 0.75 * way;
  }

  bool is_long(const Section& section, const Point& direction, double margin) {
    return goes_on(section, direction, margin) ||
           goes_on(section, moved({}, direction, -1), margin);
  }

  // `normals` are those where a line enters and leaves the layer. A wire runs across both, and a
  // foil in any direction across one.
  std::optional<Section> slanted_section(const Point& entry, const std::array<Point, 2>& normals) {
    const Point along = cross_product(normals[0], normals[1]);
    if (const std::optional<Section> thin = thin_section(entry, normals[0], 1)) {
      std::vector<Point> directions{along};
      for (const int axis : axes_in(formula_.curved_axes())) directions.emplace_back()[axis] = 1;
      if (std::ranges::any_of(directions, [&](const Point& way) { return is_long(*thin, way, 1); }))
        return thin;
    }
    if (formula_.curved_axes() != kAllAxes || dot(along, along) < 1e-4) return std::nullopt;
    const std::optional<Section> wire = thin_section(entry, normals[0], kMarginOfWire);
    const Point sideways = across(cross_product(along, normals[0]), normals[0]);
    const bool is_wire = wire && thin_section(wire->middle, sideways, kMarginOfWire) &&
                         is_long(*wire, along, kMarginOfWire);
    return is_wire ? wire : std::nullopt;
  }

  void weigh_line(const Point& from, const Point& to) {
    for (const Layer& layer : layers_along(from, to)) {
      const double weight = layer.conductivity * (layer.exit.at - layer.entry.at);
      in_all_ += weight;
      if (!layer.is_good) continue;
      const std::array normals{formula_.normal_at(layer.entry, from, to),
                               formula_.normal_at(layer.exit, from, to)};
      if (is_along_an_axis(normals.front())) continue;
      const std::optional<Section> section =
          slanted_section(between(from, to, layer.entry.at), normals);
      if (!section) continue;
      in_thin_ += weight;
      found_ = {0, section->middle, section->thickness};
    }
  }

  SpatialFormula formula_;
  const Grid& grid_;
  double in_all_ = 0;
  double in_thin_ = 0;
  ThinConductors found_;
};

}  // namespace

ThinConductors find_thin_conductors(const Expr& conductivity, const CellBoxes& cells) {
  return ConductorSearch(conductivity, cells).run();
}

}  // namespace quench::heat

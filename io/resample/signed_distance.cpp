#include "io/resample/signed_distance.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "kernels/formula/multilinear.hpp"

namespace quench::io {
namespace {

constexpr int kBandNodes = 2;

class DistanceSampler {
 public:
  DistanceSampler(const ClosedSurface& surface, const Grid& grid)
      : surface_(surface), grid_(grid), nodes_(nodes_with_ring(grid)) {
    for (int axis = 0; axis < kAxes; ++axis) {
      const std::vector<double>& at = nodes_[axis];
      table_.shape[axis] = std::ssize(at);
      for (std::size_t i = 1; i < at.size(); ++i)
        band_ = std::max(band_, kBandNodes * (at[i] - at[i - 1]));
      slack_[axis] = kFlushShare * std::min(at[1] - at[0], at.back() - at[at.size() - 2]) +
                     kRoundingOfFile * Interval{grid.lower[axis], grid.upper[axis]}.magnitude();
    }
  }

  formula::LookupTable sample() && {
    const Interior interior = interior_of(surface_, nodes_);
    require_surface_in_box(interior);
    std::array<std::vector<Triangle>, kBoxFaces + 1> by_face;
    for (const Triangle& triangle : surface_.triangles)
      by_face[face_under(triangle)].push_back(triangle);
    fill(interior, TriangleTree(std::move(by_face[kBoxFaces])));
    for (int face = 0; face < kBoxFaces; ++face) {
      if (!by_face[face].empty()) continue_through(face, TriangleTree(std::move(by_face[face])));
    }
    if (is_wholly_in_box()) require_volume(interior.volume);
    return std::move(table_);
  }

 private:
  static constexpr double kFlushShare = 1e-3;  // of a cell
  static constexpr double kRoundingOfFile = 1e-6;

  [[nodiscard]] Index place(const Index3& node) const {
    return node[0] + table_.shape[0] * (node[1] + table_.shape[1] * node[2]);
  }
  [[nodiscard]] Position position(const Index3& node) const {
    return {nodes_[0][node[0]], nodes_[1][node[1]], nodes_[2][node[2]]};
  }

  // The face of the box in whose plane the triangle lies, or else kBoxFaces.
  [[nodiscard]] int face_under(const Triangle& triangle) const {
    for (int face = 0; face < kBoxFaces; ++face) {
      const int axis = face / 2;
      const double plane = face % 2 == 0 ? grid_.lower[axis] : grid_.upper[axis];
      const auto is_on_plane = [&](const Position& corner) {
        return std::fabs(corner[axis] - plane) <= slack_[axis];
      };
      if (std::ranges::all_of(triangle, is_on_plane)) return face;
    }
    return kBoxFaces;
  }

  [[nodiscard]] bool is_wholly_in_box() const {
    const Extent extent = extent_of(surface_.triangles);
    return std::ranges::all_of(axes_in(kAllAxes), [&](int axis) {
      return extent.along[axis].lower >= grid_.lower[axis] - slack_[axis] &&
             extent.along[axis].upper <= grid_.upper[axis] + slack_[axis];
    });
  }

  void require_surface_in_box(const Interior& interior) const {
    Index inside = 0;
    for_each_cell({{1, 1, 1}, grid_.points},
                  [&](const Index3& node) { inside += interior.has_node[place(node)]; });
    const bool is_held = is_wholly_in_box();
    if (inside > 0 && (is_held || inside < grid_.whole().points())) return;
    const Extent extent = extent_of(surface_.triangles);
    std::vector<std::string> spans;
    std::vector<std::string> box;
    for (int axis = 0; axis < kAxes; ++axis) {
      spans.push_back(
          fmt::format("[{:g}, {:g}]", extent.along[axis].lower, extent.along[axis].upper));
      box.push_back(fmt::format("[{:g}, {:g}]", grid_.lower[axis], grid_.upper[axis]));
    }
    throw std::runtime_error(fmt::format(
        "the surface misses {}: it spans {}, and the box {}. Is scale right?{}",
        is_held ? "the centres of all cells" : "the box", fmt::join(spans, " x "),
        fmt::join(box, " x "), inside == 0 ? " Are its walls thinner than the cells?" : ""));
  }

  // For each node, whether nodes inside (bit 1) and outside (bit 0) lie within kBandNodes of it.
  [[nodiscard]] std::vector<std::uint8_t> sides_nearby(const Interior& interior) const {
    std::vector<std::uint8_t> sides = interior.has_node;
    for (std::uint8_t& side : sides) ++side;
    for (int pass = 0; pass < kAxes * kBandNodes; ++pass) {
      const int axis = pass % kAxes;
      Index3 step{};
      step[axis] = 1;
      const Index stride = place(step);
      const std::vector<std::uint8_t> before = sides;
      for_each_cell(Block{.count = table_.shape}.slice(axis, 1, table_.shape[axis] - 1),
                    [&](const Index3& node) {
                      const Index own = place(node);
                      sides[own] |= before[own - stride];
                      sides[own - stride] |= before[own];
                    });
    }
    return sides;
  }

  void fill(const Interior& interior, const TriangleTree& walls) {
    constexpr std::uint8_t kBothSides = 3;
    // A node on a wall between two bodies must stay negative, also in single precision.
    const double least = 1e-7 * std::ranges::min(slack_);
    const std::vector<std::uint8_t> sides = sides_nearby(interior);
    table_.values.reserve(sides.size());
    for_each_cell({.count = table_.shape}, [&](const Index3& node) {
      const Index own = place(node);
      const double distance =
          sides[own] == kBothSides ? std::max(walls.distance(position(node), band_), least) : band_;
      table_.values.push_back(interior.has_node[own] != 0 ? -distance : distance);
    });
  }

  // A node of the ring whose nearest point lies on the box's face takes its neighbour's value.
  // Otherwise interpolation would round off the part's edges there, and part it from the face.
  void continue_through(int face, const TriangleTree& flush) {
    const int axis = face / 2;
    const bool is_lower = face % 2 == 0;
    const Block ring =
        Block{.count = table_.shape}.slice(axis, is_lower ? 0 : table_.shape[axis] - 1, 1);
    std::vector<Index3> continued;
    for_each_cell(ring, [&](const Index3& node) {
      Index3 judged = node;  // the ring's own edges follow their neighbours
      for (const int other : other_axes(axis))
        judged[other] = std::clamp(node[other], Index{1}, grid_.points[other]);
      const double to_walls = std::fabs(table_.values[place(judged)]);
      if (flush.distance(position(judged), band_) <= to_walls + slack_[axis])
        continued.push_back(node);
    });
    for (const Index3& node : continued) {
      Index3 neighbour = node;
      neighbour[axis] += is_lower ? 1 : -1;
      table_.values[place(node)] = table_.values[place(neighbour)];
    }
  }

  // The volume of the part within the box, between a node and the next ones.
  [[nodiscard]] double volume_after(const Index3& node) const {
    constexpr Index kSamples = 4;
    Interval corners = Interval::none();
    for_each_cell({node, {2, 2, 2}},
                  [&](const Index3& corner) { corners.include(table_.values[place(corner)]); });
    if (corners.lower >= 0) return 0;
    double volume = 1;
    std::array<Interval, kAxes> indices{};
    for (int axis = 0; axis < kAxes; ++axis) {
      const auto first = static_cast<double>(node[axis]);
      indices[axis] = {std::max(first, 0.5),
                       std::min(first + 1, static_cast<double>(grid_.points[axis]) + 0.5)};
      volume *= indices[axis].width() * (nodes_[axis][node[axis] + 1] - nodes_[axis][node[axis]]);
    }
    if (corners.upper < 0) return volume;
    // The samples are shifted against each other, so that a flat wall meets them one by one.
    constexpr Index kAll = kSamples * kSamples * kSamples;
    double inside = 0;
    for_each_cell({.count = {kSamples, kSamples, kSamples}}, [&](const Index3& sample) {
      Position at{};
      for (int axis = 0; axis < kAxes; ++axis) {
        const auto [i, j] = other_axes(axis);
        const Index rank = (sample[axis] * kSamples + sample[i]) * kSamples + sample[j];
        at[axis] = indices[axis].lower +
                   indices[axis].width() * (static_cast<double>(rank) + 0.5) / double{kAll};
      }
      if (formula::multilinear_value(table_, at) < 0) ++inside;
    });
    return volume * inside / double{kAll};
  }

  void require_volume(double enclosed) const {
    constexpr double kMostError = 0.1;
    double volume = 0;
    for_each_cell({.count = {grid_.points[0] + 1, grid_.points[1] + 1, grid_.points[2] + 1}},
                  [&](const Index3& node) { volume += volume_after(node); });
    if (std::fabs(volume - enclosed) <= kMostError * enclosed) return;
    throw std::runtime_error(fmt::format(
        "the surface encloses a volume of {:.3g}, but on {} points the part has {:.3g}. Its walls "
        "or gaps are too thin for the cells; use more points",
        enclosed, grid_.describe_shape(), volume));
  }

  const ClosedSurface& surface_;
  const Grid& grid_;
  Lattice nodes_;
  double band_ = 0;   // the size of the distance far from the surface
  Position slack_{};  // how near a face of the box a point counts as on it
  formula::LookupTable table_;
};

}  // namespace

Lattice nodes_with_ring(const Grid& grid) {
  Lattice nodes;
  for (int axis = 0; axis < kAxes; ++axis) {
    for (Index i = -1; i <= grid.points[axis]; ++i) nodes[axis].push_back(grid.coordinate(axis, i));
  }
  return nodes;
}

formula::LookupTable signed_distance(const ClosedSurface& surface, const Grid& grid) {
  return DistanceSampler(surface, grid).sample();
}

}  // namespace quench::io

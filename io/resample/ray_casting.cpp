#include "io/resample/ray_casting.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <tuple>

namespace quench::io {
namespace {

// Rays run along x, through every y and z of a lattice. They are numbered with y fastest.
struct Crossing {
  std::size_t ray;
  double x;
  std::size_t shell;
};

// The numbers of the coordinates that lie in [lower, upper).
std::pair<std::size_t, std::size_t> numbers_within(const std::vector<double>& coordinates,
                                                   double lower, double upper) {
  return {std::ranges::lower_bound(coordinates, lower) - coordinates.begin(),
          std::ranges::lower_bound(coordinates, upper) - coordinates.begin()};
}

// The y and x at which an edge meets the plane of that z. The edge must rise in z, so that all its
// triangles get the same bits.
std::pair<double, double> cut_at(const Position& low, const Position& high, double z) {
  const double share = (z - low[2]) / (high[2] - low[2]);
  return {std::lerp(low[1], high[1], share), std::lerp(low[0], high[0], share)};
}

// Each plane of rays cuts the surface into closed loops, and each ray then cuts those. Half-open
// ranges make a ray through an edge or a corner cross every shell an even number of times.
std::vector<Crossing> crossings_of(const ClosedSurface& surface, const Lattice& rays) {
  std::vector<Crossing> crossings;
  for (std::size_t number = 0; number < surface.triangles.size(); ++number) {
    Triangle corners = surface.triangles[number];
    std::ranges::sort(corners, {}, [](const Position& corner) { return corner[2]; });
    const auto& [low, middle, high] = corners;
    for (auto [k, planes] = numbers_within(rays[2], low[2], high[2]); k < planes; ++k) {
      const double z = rays[2][k];
      auto from = cut_at(low, high, z);
      auto to = z < middle[2] ? cut_at(low, middle, z) : cut_at(middle, high, z);
      if (to < from) std::swap(from, to);
      for (auto [j, end] = numbers_within(rays[1], from.first, to.first); j < end; ++j) {
        const double share = (rays[1][j] - from.first) / (to.first - from.first);
        crossings.push_back({j + rays[1].size() * k, std::lerp(from.second, to.second, share),
                             surface.shell_of[number]});
      }
    }
  }
  std::ranges::sort(crossings, {}, [](const Crossing& c) { return std::tie(c.ray, c.x, c.shell); });
  return crossings;
}

// Follows a ray into a shell or out of it. Returns 1 for in and -1 for out.
int pass_through(std::vector<std::size_t>& entered, std::size_t shell) {
  if (std::erase(entered, shell) > 0) return -1;
  entered.push_back(shell);
  return 1;
}

// Learns which shells hold which from the rays that cross them.
class Nesting {
 public:
  explicit Nesting(const std::vector<Extent>& shells) : shells_(shells), holders_(shells.size()) {}

  void learn(const std::vector<Crossing>& crossings) {
    std::vector<std::size_t> entered;
    for (const Crossing& crossing : crossings) {
      std::optional<std::vector<std::size_t>>& own = holders_[crossing.shell];
      if (!own) own = entered;
      std::erase_if(*own, [&](std::size_t other) {
        return std::ranges::count(entered, other) == 0 || !has_room(other, crossing.shell);
      });
      pass_through(entered, crossing.shell);
    }
  }

  // Calls visit(ray, from, to) for each stretch of a ray that lies inside.
  template <class Visit>
  void each_stretch(const std::vector<Crossing>& crossings, const Visit& visit) const {
    std::vector<std::size_t> entered;
    int bodies = 0;
    double from = 0;
    for (const auto& [ray, x, shell] : crossings) {
      if (bodies > 0) visit(ray, from, x);
      const bool is_cavity = holders_[shell].value().size() % 2 == 1;
      bodies += pass_through(entered, shell) * (is_cavity ? -1 : 1);
      from = x;
    }
  }

 private:
  [[nodiscard]] bool has_room(std::size_t outer, std::size_t inner) const {
    return std::ranges::equal(shells_[outer].along, shells_[inner].along, [](auto a, auto b) {
      return a.lower < b.lower && b.upper < a.upper;
    });
  }

  const std::vector<Extent>& shells_;
  std::vector<std::optional<std::vector<std::size_t>>> holders_;  // known once a ray has met it
};

// Rays that cover the whole surface obliquely, so that no wall along the axes slips between them.
struct ObliqueRays {
  std::vector<Crossing> crossings;
  double cross_section = 1;  // of the tube for which each ray stands
};

ObliqueRays oblique_rays(ClosedSurface surface) {
  constexpr int kRaysAcross = 400;
  constexpr std::array kAngles{0.7548776662, 0.5698402910, 0.6180339887};  // of no special ratio
  // The surface is first stretched to fill a cube, so that a wire gets as many rays as a ball.
  const Extent extent = extent_of(surface.triangles);
  ObliqueRays result;
  for (const Interval& along : extent.along) result.cross_section *= along.width();
  if (result.cross_section == 0) return result;
  const auto turn = [&](Position& point) {
    for (int axis = 0; axis < kAxes; ++axis)
      point[axis] = (point[axis] - extent.along[axis].lower) / extent.along[axis].width();
    for (int axis = 0; axis < kAxes; ++axis) {
      const auto [i, j] = other_axes(axis);
      const double cosine = std::cos(kAngles[axis]);
      const double sine = std::sin(kAngles[axis]);
      std::tie(point[i], point[j]) =
          std::pair(cosine * point[i] - sine * point[j], sine * point[i] + cosine * point[j]);
    }
  };
  for (Triangle& triangle : surface.triangles) std::ranges::for_each(triangle, turn);
  const Extent turned = extent_of(surface.triangles);
  Lattice rays;
  for (const int axis : other_axes(0)) {
    const double spacing = turned.along[axis].width() / kRaysAcross;
    for (int i = 0; i < kRaysAcross; ++i)
      rays[axis].push_back(turned.along[axis].lower + (i + 0.5) * spacing);
    result.cross_section *= spacing;
  }
  result.crossings = crossings_of(surface, rays);
  return result;
}

}  // namespace

Interior interior_of(const ClosedSurface& surface, const Lattice& nodes) {
  const ObliqueRays oblique = oblique_rays(surface);
  const std::vector<Crossing> straight = crossings_of(surface, nodes);
  Nesting nesting(surface.shells);
  nesting.learn(oblique.crossings);
  nesting.learn(straight);

  const std::size_t along_ray = nodes[0].size();
  Interior interior{std::vector<std::uint8_t>(along_ray * nodes[1].size() * nodes[2].size()), 0};
  nesting.each_stretch(oblique.crossings, [&](std::size_t /*ray*/, double from, double to) {
    interior.volume += oblique.cross_section * (to - from);
  });
  nesting.each_stretch(straight, [&](std::size_t ray, double from, double to) {
    for (auto [i, end] = numbers_within(nodes[0], from, to); i < end; ++i)
      interior.has_node[i + along_ray * ray] = 1;
  });
  return interior;
}

}  // namespace quench::io

#include "io/resample/closed_surface.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <stdexcept>

namespace quench::io {
namespace {

// Triangles and edges as the numbers of their vertices.
using Facet = std::array<std::size_t, 3>;
using FacetEdge = std::array<std::size_t, 2>;

// Disjoint sets of vertices, by union-find.
class VertexSets {
 public:
  explicit VertexSets(std::size_t count) : parents_(count) {
    std::iota(parents_.begin(), parents_.end(), std::size_t{0});
  }

  std::size_t root(std::size_t vertex) {
    while (parents_[vertex] != vertex) vertex = parents_[vertex] = parents_[parents_[vertex]];
    return vertex;
  }
  void join(std::size_t a, std::size_t b) {
    const std::size_t kept = root(a);
    parents_[root(b)] = kept;
  }

 private:
  std::vector<std::size_t> parents_;
};

std::vector<Position> distinct_corners(std::span<const Triangle> triangles) {
  const auto is_finite = [](double coordinate) { return std::isfinite(coordinate); };
  std::vector<Position> corners;
  for (const Triangle& triangle : triangles)
    corners.insert(corners.end(), triangle.begin(), triangle.end());
  for (const Position& corner : corners) {
    if (!std::ranges::all_of(corner, is_finite))
      throw std::runtime_error("a corner of a triangle is not finite");
  }
  std::ranges::sort(corners);
  corners.erase(std::ranges::unique(corners).begin(), corners.end());
  return corners;
}

// A triangle that is repeated counts once. Two that face each other lie between touching bodies,
// and cancel.
std::vector<Facet> distinct_facets(const std::vector<Facet>& facets) {
  std::vector<std::pair<Facet, int>> turned;  // with rising vertices, and the winding of each
  for (Facet facet : facets) {
    std::ranges::rotate(facet, std::ranges::min_element(facet));
    const int winding = facet[1] < facet[2] ? 1 : -1;
    if (winding < 0) std::swap(facet[1], facet[2]);
    if (facet[0] != facet[1] && facet[1] != facet[2]) turned.emplace_back(facet, winding);
  }
  std::ranges::sort(turned);
  std::vector<Facet> kept;
  for (std::size_t i = 0; i < turned.size();) {
    const Facet facet = turned[i].first;
    int winding = 0;
    for (; i < turned.size() && turned[i].first == facet; ++i) winding += turned[i].second;
    if (winding != 0) kept.push_back(facet);
  }
  return kept;
}

// The edges that belong to an odd number of facets, whose vertices must rise.
std::vector<FacetEdge> open_edges(const std::vector<Facet>& facets) {
  std::vector<FacetEdge> edges;
  for (const auto& [a, b, c] : facets) edges.insert(edges.end(), {{a, b}, {b, c}, {a, c}});
  std::ranges::sort(edges);
  std::vector<FacetEdge> open;
  for (const FacetEdge& edge : edges) {
    if (!open.empty() && open.back() == edge) {
      open.pop_back();
    } else {
      open.push_back(edge);
    }
  }
  return open;
}

// Joins the ends of open edges that lie within `tolerance` of each other.
VertexSets welded(const std::vector<Position>& vertices, const std::vector<FacetEdge>& open,
                  double tolerance) {
  // The sweep runs obliquely, because many vertices share a plane of the axes.
  std::vector<std::pair<double, std::size_t>> ends;
  for (const FacetEdge& edge : open) {
    for (const std::size_t end : edge) {
      const auto& [x, y, z] = vertices[end];
      ends.emplace_back(0.4137 * x + 0.5773 * y + 0.7039 * z, end);
    }
  }
  std::ranges::sort(ends);
  ends.erase(std::ranges::unique(ends).begin(), ends.end());
  VertexSets sets(vertices.size());
  for (auto own = ends.begin(); own != ends.end(); ++own) {
    const Position& a = vertices[own->second];
    for (auto next = own + 1; next != ends.end() && next->first - own->first <= tolerance; ++next) {
      const Position& b = vertices[next->second];
      if (std::hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]) <= tolerance)
        sets.join(own->second, next->second);
    }
  }
  return sets;
}

ClosedSurface sorted_into_shells(const std::vector<Position>& vertices,
                                 const std::vector<Facet>& facets) {
  VertexSets sets(vertices.size());
  for (const auto& [a, b, c] : facets) {
    sets.join(a, b);
    sets.join(a, c);
  }
  ClosedSurface surface;
  std::map<std::size_t, std::size_t> shell_of_root;
  for (const auto& [a, b, c] : facets) {
    const auto [shell, is_new] = shell_of_root.try_emplace(sets.root(a), surface.shells.size());
    if (is_new) surface.shells.emplace_back();
    surface.triangles.push_back({vertices[a], vertices[b], vertices[c]});
    surface.shell_of.push_back(shell->second);
    surface.shells[shell->second].include(surface.triangles.back());
  }
  return surface;
}

}  // namespace

void ClosedSurface::scale(double factor) {
  std::ranges::fill(shells, Extent{});
  for (std::size_t i = 0; i < triangles.size(); ++i) {
    for (Position& corner : triangles[i]) {
      for (double& coordinate : corner) coordinate *= factor;
    }
    shells[shell_of[i]].include(triangles[i]);
  }
}

ClosedSurface closed_surface(std::span<const Triangle> triangles) {
  constexpr double kRoundingOfCorners = 2e-6;  // ASCII files often have six or seven digits
  const std::vector<Position> vertices = distinct_corners(triangles);
  const auto number_of = [&](const Position& corner) -> std::size_t {
    return std::ranges::lower_bound(vertices, corner) - vertices.begin();
  };
  std::vector<Facet> as_written;
  for (const auto& [a, b, c] : triangles)
    as_written.push_back({number_of(a), number_of(b), number_of(c)});

  std::vector<Facet> facets = distinct_facets(as_written);
  std::vector<FacetEdge> open = open_edges(facets);
  if (!open.empty()) {
    const double size =
        std::ranges::max(extent_of(triangles).along, {}, &Interval::magnitude).magnitude();
    VertexSets sets = welded(vertices, open, kRoundingOfCorners * size);
    for (Facet& facet : as_written) {
      for (std::size_t& vertex : facet) vertex = sets.root(vertex);
    }
    facets = distinct_facets(as_written);
    open = open_edges(facets);
  }
  if (!open.empty()) {
    throw std::runtime_error(fmt::format(
        "the surface is open along {} edges, such as the one from ({:g}) to ({:g}); close it in a "
        "CAD or mesh program",
        open.size(), fmt::join(vertices[open[0][0]], ", "), fmt::join(vertices[open[0][1]], ", ")));
  }
  if (facets.empty()) throw std::runtime_error("the surface is open: it encloses no volume");
  return sorted_into_shells(vertices, facets);
}

}  // namespace quench::io

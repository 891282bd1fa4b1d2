// Makes the loose triangles of an STL file a closed surface.
#pragma once

#include "io/resample/triangles.hpp"

namespace quench::io {

// Every edge belongs to an even number of triangles, whose winding means nothing. A shell is a
// connected set of triangles.
struct ClosedSurface {
  std::vector<Triangle> triangles;
  std::vector<std::size_t> shell_of;  // for each triangle
  std::vector<Extent> shells;

  // Multiplies every coordinate by a positive factor.
  void scale(double factor);
};

// Joins corners that differ only by rounding, and drops repeated triangles and those without area.
// Throws a runtime_error that says where the surface is open, if it is.
ClosedSurface closed_surface(std::span<const Triangle> triangles);

}  // namespace quench::io

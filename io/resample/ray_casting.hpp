// Finds what lies inside a closed surface, from the places where parallel rays cross it. A shell
// that lies wholly within others is a cavity, or a body in a cavity. Shells that only overlap make
// one body.
#pragma once

#include <cstdint>

#include "io/resample/closed_surface.hpp"

namespace quench::io {

// The rising coordinates of a lattice's nodes along each axis.
using Lattice = std::array<std::vector<double>, kAxes>;

struct Interior {
  std::vector<std::uint8_t> has_node;  // 1 or 0 for each node, with x fastest
  double volume;  // of the whole interior, to about 1%, however thin its walls are
};

Interior interior_of(const ClosedSurface& surface, const Lattice& nodes);

}  // namespace quench::io

// Measures how much of a cloud that a formula describes lies beyond the faces of the box.
#pragma once

#include "solvers/problem/line_tracer.hpp"

namespace quench {

struct CutCloud {
  double share = 0;                    // of the norm
  double one_sided = 0;                // the excess beyond one face over that beyond the other
  Interval extent = Interval::none();  // holds the box, and all but a trace of the cloud
};

// Nothing is cut from a wave function that does not die away within two lengths of the box, such as
// a plane wave or a kink, nor from one that the formula itself continues across the seam.
CutCloud cut_cloud(LineTracer& wave_function, int axis);

}  // namespace quench

// Measures what a grid's points make of a formula of position, along one axis:
//
// - the share of its power in waves that are shorter than two cells, which the points alias;
// - the error of the points' sum over its narrow peaks and troughs, as a share of its whole weight.
//
// Both are shares of the whole box, so a vortex core or a softened pole counts for little. A step,
// and the edges of anything several cells wide, count for nothing, except those of a barrier that
// waves can cross.
#pragma once

#include "solvers/problem/line_tracer.hpp"

namespace quench {

enum class Sampled : std::uint8_t {
  kCoefficient,   // real; what counts is how it differs from its median
  kWaveFunction,  // its weight is its norm
  kFactor,        // it multiplies a wave function whose place in the box is not known
};

struct SamplingError {
  double aliased = 0;
  double wavenumber = 0;  // the mean of the aliased waves
  double misweighed = 0;
  double narrow_share = 0;  // of the weight, in narrow lobes that stand alone
  // The lobe that is misweighed most, and the cells across it that would weigh it well.
  LineTracer::Point place{};
  double width = 0;
  double cells_needed = 0;
  bool has_edges = false;
};

// For `tunnelling_scale`, see StageModel. Waves count as aliased beyond `band` times the grid's
// largest wavenumber.
SamplingError sampling_error(LineTracer& tracer, int axis, Sampled kind, double tunnelling_scale,
                             double band);

}  // namespace quench

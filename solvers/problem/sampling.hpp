// The checks that a deck's formulas alone decide: that the grid's points neither miss nor alias
// their detail, that the box holds the initial cloud, and that a new grid changes no random
// coefficient. The work is bounded whatever the grid, and is on the host. Every rank does all of
// it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "solvers/problem/problem.hpp"

namespace quench {

// Each stage's worst value of `sampling`, or nothing where that check is not made.
using SamplingValues = std::vector<std::optional<double>>;

// Throws an InputError if a stage fails checks.sampling, or the initial formulas fail checks.edge.
SamplingValues check_sampling(const Problem& problem);

// A coefficient that draws at each grid point, in a stage whose grid is not that of earlier draws.
struct Redraw {
  std::size_t stage;
  std::string origin;
  std::string diagnosis;
};
std::vector<Redraw> redraws_of(const Problem& problem);

}  // namespace quench

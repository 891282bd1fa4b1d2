// Regions whose temperature no boundary or sink holds. The balance fixes them only up to a
// constant, which their heat settles; and if heat keeps entering one, it has no steady state.
#pragma once

#include "solvers/domain/regions.hpp"
#include "solvers/heat/body.hpp"
#include "solvers/heat/level.hpp"

namespace quench::heat {

// Everything is collective, and spoils the level's spare array.
class FloatingRegions {
 public:
  struct Survey {
    double count = 0;          // on all ranks; one that spans several counts on each
    bool gains_heat = false;   // or loses it: some region is out of balance
    double largest_shift = 0;  // that giving them back their heat took
  };

  // `start` is the state whose heat they keep.
  FloatingRegions(Body& body, Level& equations, Field& start);

  // Finds them in the assembled matrix, and shifts each to its heat. One that is out of balance is
  // shifted the way that it is going instead, to see whether something then holds it. `nudge` says
  // how far, given the net supply of all such regions.
  Survey settle(bool links_may_differ, const std::function<double(double)>& nudge, bool keep_heat);

  // Anchors one cell of each, so that the matrix has an inverse.
  void pin();

 private:
  StencilPass storing(int slot, const formula::Expr& value);
  Field& run(StencilPass& pass, Field* first = nullptr);

  Body& body_;
  Level& equations_;
  Field& start_;
  StencilPass links_;
  StencilPass supply_;
  StencilPass gross_supply_;
  StencilPass lost_heat_;
  StencilPass capacity_;
  StencilPass shift_;
  std::unique_ptr<Operation> pin_;
  std::optional<Regions> regions_;
  std::vector<double> floating_;  // 1 or 0 for each region
};

}  // namespace quench::heat

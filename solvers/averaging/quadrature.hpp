// Integrals of a formula of position over boxes, and whether the centres of the cells resolve it.
// Bounds decide where to look, and point values decide what is there.
#pragma once

#include "solvers/averaging/spatial_formula.hpp"

namespace quench {

// The cells in which a formula varies enough for its total to depend on the rule of quadrature.
struct VaryingCells {
  std::vector<Index3> cells;
  double total = 0;           // over those cells
  double absolute_total = 0;  // of the magnitudes of their integrals
  double elsewhere = 0;       // the magnitude of the integral over the other cells
  bool is_complete = true;    // if not, the cells are only those with the largest values
  bool has_rough_cell = false;

  // Whether a rule that gives these values of the integral, by cell, finds the total.
  [[nodiscard]] bool agree_with(std::span<const double> integrals, double scale,
                                double tolerance = 2e-3) const;
};

// Integrating changes the object, so each thread needs its own copy.
class Quadrature {
 public:
  // The integrand is `support` times `profile`. The support is piecewise constant, and the profile
  // need be valid only where the support is not 0.
  Quadrature(const Expr& support, const Expr& profile, const CellBoxes& cells);

  [[nodiscard]] SpatialFormula& integrand() { return integrand_; }
  // Whether the values at the centres of the cells misrepresent the integrand: in the cells that a
  // jump cuts, or in all of them.
  [[nodiscard]] bool cuts_cells() const { return cuts_cells_; }
  [[nodiscard]] bool is_unresolved() const { return is_unresolved_; }
  // Call once before integrating over cells that a curved jump cuts.
  void follow_curves();
  // Whether the mean of any cell in the box may differ from the value at its centre.
  bool differs_in(const Box& box);

  bool is_smooth_in(const Box& box) { return gauss(integrand_, box).uncertainty == 0; }

  // The integral over a box, in which values that are not finite count as 0. An integrand that is
  // resolved takes the midpoint rule between its jumps, so that a cell which none cuts keeps its
  // point value.
  double integral(const Box& box) { return integral(box, 0); }
  double mean(const Box& box) { return integral(box) / integrand_.cells().measure(box); }

  // Lists up to `most` cells. Those beside a jump are among them.
  VaryingCells varying_cells(Index most);
  [[nodiscard]] bool is_long() const { return integrand_.is_long(); }
  void restrict_to(const Box& box) { integrand_ = integrand_.restricted_to(box); }

 private:
  struct Estimate {
    double integral;
    double uncertainty;  // 0 if the estimate is good
  };

  double integral(const Box& box, int halvings);
  double along_a_line(const Box& box);
  double between_jumps(const Box& box);
  Estimate gauss(SpatialFormula& formula, const Box& box) const;
  double adaptive(SpatialFormula& formula, const Box& box) const;
  double find_peak();
  template <class Integrate>
  VaryingCells survey(SpatialFormula& formula, Index most, const Integrate& integrate);

  SpatialFormula integrand_;
  bool cuts_cells_ = integrand_.cuts_cells();
  bool is_unresolved_ = false;
  int halvings_ = 0;  // of a cell that a curved jump cuts
  double peak_ = 0;   // the largest magnitude that a search has found
  Index most_boxes_ = 0;
};

// Whether a formula depends on position only through comparisons and the like.
bool is_piecewise_constant(const Expr& formula);

}  // namespace quench

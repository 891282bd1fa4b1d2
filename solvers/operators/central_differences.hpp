// The stencils of one derivative along one axis: central in the interior, and as a balance of the
// fluxes through a cell's faces beside a wall whose flux is given.
#pragma once

#include <bitset>
#include <map>
#include <optional>
#include <unordered_map>

#include "solvers/mesh/coordinates.hpp"
#include "solvers/operators/finite_differences.hpp"

namespace quench {

class CentralDifferences {
 public:
  using Faces = std::bitset<kBoxFaces>;

  // The walls beyond which a derivative reads no ghosts of its argument.
  struct Closure {
    Faces faces;
    bool extrapolates = false;  // the flux through those walls, which is otherwise 0
  };

  // A derivative's arguments, in forms that may be shifted.
  struct Operands {
    Expr f;
    Expr ramp;  // a further term of f, in coordinates that are not yet placed
    Expr coefficient = 1;
    std::optional<Expr> jumping{};  // the coefficient before any caching, if it may jump
    std::map<int, Expr> through{};  // by axis: the diffusive flux through the face above
  };

  // The arguments must outlive this object. It adds to `temporaries`.
  CentralDifferences(const CellCoordinates& coordinates, const DifferenceScheme& scheme,
                     CoefficientCache& cache, std::vector<Expr>& temporaries)
      : coordinates_(coordinates), scheme_(scheme), cache_(cache), temporaries_(temporaries) {}

  // An operator's argument in a form that may be shifted to the neighbours.
  Expr shiftable(const Expr& argument);
  // The difference in the cells whose `central` one would read beyond a wall of the closure. Each
  // face has one flux for both of its cells, so the sum over the cells is exact.
  Expr closed(Expr central, Op op, Operands& operands, int axis, const Closure& closure);
  // Adds the central difference along one axis.
  Expr add_central(const Expr& sum, Op op, Operands& operands, int axis);

 private:
  Expr add_temporary(const Expr& expr);
  [[nodiscard]] Expr width(int axis, int steps) const;
  [[nodiscard]] Expr gap(int axis, int side) const;
  [[nodiscard]] Expr at(const Expr& f, int axis, int steps) const;
  [[nodiscard]] Expr at(const Operands& operands, int axis, int steps) const;
  template <class Term>
  [[nodiscard]] Expr add(Expr sum, const std::vector<double>& weights, int axis, int power,
                         const Term& term) const;
  Expr jumps_within(const Operands& operands, int axis, int first, int last);
  [[nodiscard]] Expr narrow_slope(const Operands& operands, int axis) const;
  Expr narrow_coefficient(const Operands& operands, int axis);
  Expr widened(const Expr& narrow, const Operands& operands, int axis);
  Expr flux(const Operands& operands, int axis);
  Expr through(Operands& operands, int axis);
  Expr wide_flux(Op op, Operands& operands, int axis);
  Expr narrow_flux(Op op, const Operands& operands, int axis);
  [[nodiscard]] Expr outward_slope(const Expr& f, int axis, int side) const;
  [[nodiscard]] Expr graded_slope(const Expr& f, int axis) const;
  [[nodiscard]] Expr finite_volume_balance(const Expr& f, const Expr& coefficient, int axis) const;

  const CellCoordinates& coordinates_;
  const Grid& grid_ = coordinates_.grid();
  const DifferenceScheme& scheme_;
  const DifferenceWeights& weights_ = DifferenceWeights::of_order(scheme_.order);
  Expr solid_ = coordinates_.mirrored(coordinates_.at_centre(scheme_.solid_mask), Faces().set());
  CoefficientCache& cache_;
  std::vector<Expr>& temporaries_;
  // By identity: each argument, which is held so that its identity is not reused, and its form.
  std::unordered_map<const void*, std::pair<Expr, Expr>> shiftable_;
  Rewriter merge_ = formula::merger();
};

}  // namespace quench

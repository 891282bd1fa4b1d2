// Lumps what a cut cell holds, such as a source or a capacity, onto the centres that it is in
// thermal contact with. Copper in a cell whose centre lies in foam belongs to the copper next door,
// or its heat would have to cross the foam. Each piece is shared between the centres around it in
// proportion to the conductances of the straight ways to them, which is exact in one dimension.
#pragma once

#include "solvers/averaging/spatial_formula.hpp"
#include "solvers/heat/core/model.hpp"

namespace quench::heat {

// How a solid conducts, as formulas of position.
struct Conduction {
  std::array<Expr, kAxes> conductivity;
  Expr material;
  std::vector<Contact> contacts;

  // Gives nothing if the conductivity has no jump and there is no contact, or if arrays give them.
  static std::optional<Conduction> of(const Model& model, const Clock& clock);
  // A key for caches: two Conductions have the same formula here only if they are the same.
  [[nodiscard]] Expr signature() const;
};

// Shares out the content of one cell at a time. Each thread needs its own copy.
class Lumping {
 public:
  struct Share {
    Index3 step;  // from the cell to the one that takes the share
    double share;
  };

  // `density` is what the cells hold, and `shape` is the solid.
  Lumping(const Conduction& conduction, const Expr& shape, const Expr& density,
          const CellBoxes& cells);

  [[nodiscard]] AxisSet axes() const { return formula_.axes(); }
  void restrict_to(const Box& box) { formula_.restrict_to(box); }

  // The shares of a cell's content that it and its neighbours take, which add up to 1. There are
  // none if the cell keeps all. `takes` says whether the cell at a step has a temperature.
  std::vector<Share> shares_of(const Index3& cell, const std::function<bool(const Index3&)>& takes);

 private:
  struct Piece {
    Point at;
    double amount;
  };
  struct Centre {
    Index3 step;
    Point at;
    double conductivity;
  };

  double conductivity_at(const Point& point);
  std::vector<Centre> centres_around(const Index3& cell,
                                     const std::function<bool(const Index3&)>& takes);
  bool keeps_all(const Box& box, std::span<const Centre> centres);
  void add_pieces(const Box& box, std::vector<Piece>& pieces);
  std::vector<Piece> pieces_of(const Box& box);
  double resistance_between(const Point& from, const Point& to);
  std::vector<bool> ends_of_ways(const Point& point, std::span<const Centre> centres);
  std::vector<double> conductances_from(const Point& point, std::span<const Centre> centres);

  std::vector<Contact> contacts_;
  SpatialFormula formula_;
};

}  // namespace quench::heat

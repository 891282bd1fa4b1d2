// The material properties of each cell and face. Those that do not change are cached: as arrays, or
// for a solid of a few materials, as small indices into lookup tables, which moves less memory.
#pragma once

#include <variant>

#include "solvers/exec/coefficient_cache.hpp"
#include "solvers/heat/core/model.hpp"

namespace quench::heat {

// The few values that each property takes, and which of them each cell has.
struct MaterialIndex {
  struct Property {
    std::vector<double> values;
    Expr place;  // the index of the cell's value in `values`
  };

  // Outside the solid the conductivity is 0, and the capacity has its first value.
  std::array<Property, kAxes> conductivity;
  Property capacity;
  Expr inside;
};

// The materials of a solid with cut cells: a table of coefficients, and the row of each cell.
struct MaterialRows {
  // The conductances of the cell's six faces come first.
  enum Column : std::uint8_t { kInverseCapacity = kBoxFaces, kInside, kColumns };

  Expr row;
  std::array<std::vector<double>, kColumns> columns{};
};

// How the properties are stored: as arrays, by indices, or by rows.
using MaterialCodes = std::variant<std::monostate, MaterialIndex, MaterialRows>;

// Collective. Finds the values of each property. Gives nothing if the material is uniform, changes,
// or takes many values.
std::optional<MaterialIndex> find_material_index(Domain& domain, const CellCoordinates& cells,
                                                 const Model& model);

// The properties as formulas, which may use the deck's fields.
struct Materials {
  // `of_cell` replaces all fields but T by the cell's own.
  using Resolver = std::function<Expr(const Expr&)>;
  Materials(const CellCoordinates& cells, const Model& model, const MaterialCodes& codes,
            const Resolver& of_cell, CoefficientCache& cache);

  Expr inside = 1;                       // 1 in the solid
  std::array<Expr, kAxes> conductivity;  // valid only in the solid
  Expr capacity;                         // times the cell's relative volume; 1 outside the solid
  std::optional<Expr> inverse_capacity;  // set only if the capacity does not change

  // The conductances of the cell's lower and upper face along each axis, and the conductivity
  // between the cell's centre and each face of the box. All are formulas of T, and the conductances
  // may also use kSpanOfT.
  std::array<std::array<Expr, 2>, kAxes> conductances;
  std::array<Expr, kBoxFaces> wall_conductivity;

 private:
  void look_up(const CellCoordinates& cells, const MaterialIndex& index, CoefficientCache& cache);
  void look_up(const CellCoordinates& cells, const Model& model, const MaterialRows& rows,
               CoefficientCache& cache);
  void store(const CellCoordinates& cells, const Model& model, const Resolver& of_cell,
             CoefficientCache& cache);
};

}  // namespace quench::heat

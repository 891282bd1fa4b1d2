// Separates a formula into a sum of products, so that the factors which depend on position alone
// can be averaged once, whatever the others do with time and the fields.
#pragma once

#include <vector>

#include "kernels/formula/calculus.hpp"

namespace quench {

// Each factor need be valid only where those before it are not 0.
struct Product {
  Expr support = 1;  // piecewise constant in space
  Expr profile = 1;  // any other function of position alone
  Expr facing = 1;   // of a surface's normal, and perhaps of position
  Expr moving = 1;   // of position and time
  Expr rest = 1;     // constant within a cell, or inseparable from the fields

  [[nodiscard]] Expr spatial() const { return select(support, support * profile, 0); }
};

// `is_normal` picks the leaves that are components of a normal.
std::vector<Product> separate(const Expr& formula, const formula::LeafTest& is_normal = {});

// An array or a random draw has no values between the centres, so it cannot be averaged like a
// formula of position.
enum class Arrays : std::uint8_t { kStayInRest, kCountAsPosition };

// Like separate(), for a formula that is a choice between materials: the supports do not overlap,
// and the spatial factor of each product is paired with a law of its own, in `rest`. A formula with
// too many materials stays one law.
std::vector<Product> separate_laws(const Expr& formula, Arrays arrays = Arrays::kStayInRest);

// The axes whose coordinates a formula names.
AxisSet coordinates_in(const Expr& formula);

// Whether a formula depends on the coordinates alone, and not on arrays or random draws.
bool is_spatial(const Expr& formula);

// The conditions in a formula as arithmetic: `and` becomes a product, and `if` a weighted sum.
// Comparisons may then be replaced by numbers between 0 and 1. A node for which `is_whole` holds
// stays as it is.
Expr as_arithmetic(const Expr& formula, const formula::LeafTest& is_whole);

}  // namespace quench

// Turns what a deck asks of a field at a wall into the ghosts and the flux that differences impose.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "solvers/mesh/boundary_conditions.hpp"
#include "solvers/operators/rate_terms.hpp"
#include "solvers/stage/stage.hpp"

namespace quench::equations {

// The conditions on one field at one face, as the deck states them.
struct WallRequest {
  enum class Kind : std::uint8_t { kInsulated, kOpen, kClosed, kFormulas };
  Kind kind = Kind::kInsulated;
  std::string origin{};
  std::optional<Formula> value{};
  std::optional<Formula> gradient{};  // outwards
  std::optional<Formula> flux{};      // inwards
};
using WallRequests = std::array<WallRequest, kBoxFaces>;

// The conditions by field. Throws an InputError if a request does not suit its field's rate.
std::vector<FaceConditions> settle_walls(const Stage& stage, bool is_spectral,
                                         std::span<const std::string> names,
                                         std::span<const Formula> rates,
                                         std::span<const WallRequests> requests);

// `expr` with the values of the fields that the face holds in place of those fields.
Expr with_held_values(const Expr& expr, int face, std::span<const FaceConditions> walls);

// Whether a wall sets the field's flux, or would if its rate had one.
bool sets_flux(const FaceConditions& walls, const WallRequests& requests);

// `rate`, but with terms such as dx(V) as operators, so that they count towards the flux. `literal`
// is the same rate as written, without the chain rule.
Expr with_every_divergence(const Expr& rate, const Expr& literal);

// Throws an InputError unless each field is a cosine or a sine series between each pair of walls.
void require_walls_of_series(const Stage& stage, std::span<const std::string> names,
                             std::span<const FaceConditions> walls,
                             std::span<const WallRequests> requests);

// Whether the ghosts' symmetry alone lets nothing through the face, under this derivative.
bool passes_nothing(const Expr& derivative, int face, std::span<const FaceConditions> walls);

}  // namespace quench::equations

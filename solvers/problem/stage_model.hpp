// One stage's equation and method, as far as they can be described and checked without any field.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "solvers/base/errors.hpp"
#include "solvers/fields/field_pool.hpp"
#include "solvers/operators/finite_differences.hpp"
#include "solvers/stage/integrals.hpp"
#include "solvers/stage/stage.hpp"

namespace quench {

// Numbers that whoever analyses a stage needs, by name.
using Constants = std::map<std::string, std::variant<double, std::vector<double>>>;

// Spectral methods split the grid into slabs, and stencils split it into blocks with halos.
enum class Discretization : std::uint8_t { kSpectral, kStencil };

// What a stage's method asks of the split over ranks.
struct Requirements {
  Discretization discretization;
  AxisSet periodic = 0;  // the axes along which the first and last block are neighbours
  Index3 halo{};         // a spectral method with one takes padded slabs
};

// What a method sends between ranks.
struct Traffic {
  std::string method;
  int ranks;     // how many of them it can use
  double bytes;  // the most that one sends in a step
};

class StageModel {
 public:
  virtual ~StageModel() = default;

  [[nodiscard]] virtual Requirements requirements() const = 0;
  [[nodiscard]] virtual Workspace workspace() const = 0;
  // The most that a rank holds on its device apart from fields, such as cached coefficients.
  [[nodiscard]] virtual Index other_bytes(const Mesh& mesh) const = 0;
  // How outputs take derivatives, if the stage is a stencil.
  [[nodiscard]] virtual DifferenceScheme difference_scheme() const = 0;

  // How integrals weigh a formula in the cells that the part's surface or a feature cuts. Calls of
  // the result are collective.
  [[nodiscard]] virtual Integrals::CellMean cell_mean(Domain& /*domain*/) const { return {}; }

  // Lines for the user about what the solver has made of the stage.
  [[nodiscard]] virtual std::vector<std::string> describe() const { return {}; }
  // A line for `quench check` if the stage's dt will or may be divided, whatever the state.
  [[nodiscard]] virtual std::optional<std::string> step_advice() const { return std::nullopt; }
  // The traffic of the stage's method, if it can tell, and then that of any that could replace it.
  [[nodiscard]] virtual std::vector<Traffic> traffic(int /*ranks*/) const { return {}; }
  [[nodiscard]] virtual Constants constants() const { return {}; }

  [[nodiscard]] virtual bool is_stochastic() const { return false; }

  // Whether the stage's fixed steps, its start and its checks give each member of a batch what its
  // own run would.
  [[nodiscard]] virtual bool can_batch() const { return false; }
  // The height times the squared width of a barrier that a slow wave can just tunnel through, if
  // the equation has such waves.
  [[nodiscard]] virtual double tunnelling_scale() const { return 0; }

  // For finite volumes, which average their formulas: what `sampling` finds of those that averaging
  // cannot follow, by their origins. Any formula that the stage before has too may be left out.
  [[nodiscard]] virtual std::vector<std::pair<std::string, Finding>> unfollowed_formulas() const {
    return {};
  }

  // The equation's coefficients as the deck gave them.
  [[nodiscard]] virtual std::vector<Formula> coefficients() const = 0;
  // The formulas of the boundary conditions that the method samples at the points of a face. Each
  // has that face's position in place of the coordinate across it.
  [[nodiscard]] virtual std::vector<Formula> formulas_on_faces() const { return {}; }
  // The terms that mix fields with position, in the rates of which the 2/3 rule removes a part.
  [[nodiscard]] virtual std::vector<Formula> dealiased_terms() const { return {}; }
  // The coefficients at the places where the method evaluates them, and where they must be finite.
  [[nodiscard]] virtual std::vector<Formula> placed_coefficients() const { return coefficients(); }
  // Collective. Throws an InputError if finite coefficients make no sense on `sample`, whatever the
  // state.
  [[nodiscard]] virtual std::vector<Warning> check(Domain& domain, const Block& sample) const = 0;
};

}  // namespace quench

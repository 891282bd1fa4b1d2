// The heat content of a capacity that has a peak or a jump in T. A step in T could pass over the
// peak, but a step in the heat cannot, so the steppers advance
//
//   theta(T) = integral of capacity dT from the reference temperature, over a fixed capacity.
#pragma once

#include <optional>
#include <vector>

#include "kernels/formula/expr.hpp"

namespace quench::heat {

// capacity = sum of amounts[i] laws[i](T), with each law linear between the temperatures.
class CapacityTable {
 public:
  // Gives nothing unless the laws depend on T alone, and one of them has a peak or a jump.
  static std::optional<CapacityTable> of(std::span<const Expr> laws);
  // missed_in() gives the temperature of a feature that steps in T could pass over, in a law of T
  // alone. Adaptive steps miss only a narrow peak, and fixed ones any high peak or jump.
  enum class Steps : std::uint8_t { kAdaptive, kFixed };
  static std::optional<double> missed_in(const Expr& formula, Steps steps);

  // The factor of each law, as a formula of position. The caller sets them.
  std::vector<Expr> amounts;

  // The fixed capacity, which is that at the foot of the peak.
  [[nodiscard]] Expr base() const;

  // theta(T) and its inverse in one cell. Temperatures are relative to the reference.
  class InCell {
   public:
    [[nodiscard]] Expr theta(const Expr& temperature) const;
    [[nodiscard]] Expr temperature(const Expr& theta) const { return inverse(theta)[0]; }
    [[nodiscard]] Expr slope(const Expr& theta) const { return inverse(theta)[1]; }  // dT/dtheta

   private:
    friend class CapacityTable;
    [[nodiscard]] Expr entry(int column, const Expr& row) const;
    [[nodiscard]] Expr row_below(int column, const Expr& value) const;
    [[nodiscard]] std::array<Expr, 2> inverse(const Expr& theta) const;

    std::vector<std::shared_ptr<const formula::LookupTable>> tables_;  // by law
    std::vector<Expr> shares_;                                         // of the base
  };
  // `place` puts a formula of position in the cell.
  [[nodiscard]] InCell in_cell(double reference,
                               const std::function<Expr(const Expr&)>& place) const;

 private:
  std::vector<double> temperatures_;
  std::vector<std::vector<double>> values_;  // by law, and then by temperature
  std::vector<double> bases_;                // by law
};

}  // namespace quench::heat

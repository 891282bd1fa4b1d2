// The cell means of a deck's formulas, which may also depend on time and the fields. A formula is
// separated into products, PartMeans averages their factors of position, and MovingMean those that
// move. A method throws an InputError if the check `sampling` finds that the cells lose too much.
#pragma once

#include "solvers/fields/domain.hpp"
#include "solvers/heat/averaging/part_means.hpp"
#include "solvers/heat/core/model.hpp"

namespace quench::heat {

// The product of a mean and a factor that need be valid only where the mean is not 0.
Expr where_present(const Expr& mean, const Expr& factor);

// Every method but the accessors is collective.
class FormulaMeans {
 public:
  // The arguments must outlive this object. Without a domain, the means have the right form but not
  // the right values, which is enough to plan memory.
  FormulaMeans(const Model& model, const Stage& stage, PartMeans& means, Domain* domain);

  [[nodiscard]] const Solid& solid() const { return solid_; }
  // The solid with its conduction, for amounts that belong where they are in thermal contact.
  [[nodiscard]] const Solid& lumped() const { return lumped_; }
  const Expr& volume_fraction();

  // The formula's mean, or the formula itself if the centres resolve it. If its integral must not
  // be lost, `what` names that integral for the message.
  Expr mean_of(const Formula& formula, const Solid& solid, const char* what = nullptr);
  // Replaces a formula by its mean, and says whether that is another formula.
  bool average(Formula& formula, const Solid& solid, const char* what = nullptr);
  // The mean of a factor that moves, over a share of the cell's extent. Sets `averages` if the
  // values at the centres do not suffice.
  [[nodiscard]] Expr mean_of_moving(const Expr& moving, const Expr& amplitude,
                                    const std::string& origin, bool& averages,
                                    const std::array<Expr, kAxes>& extent = {1, 1, 1}) const;
  // A formula that sets T, with means in place of any features that the centres miss.
  Expr temperature(const Formula& formula);

  // What each cell adds to a column, for each unit of its volume.
  Expr integrand_of(const ReducedColumn& column, const Expr& volume_fraction);
  // The integrand of integral() or mean(), which agree with a column of integrals.
  Expr cell_mean(const Expr& formula);
  // The integral of a formula of position over the cells of the part.
  [[nodiscard]] double integral_of(const Expr& density) const;

  // Throws if `value` exceeds the threshold of the check `sampling`.
  void refuse(const std::string& origin, double value, std::string diagnosis) const;
  // `lost` is this rank's amount that no cell has taken, and `kept` the density of the rest.
  void require_little_lost(const std::string& origin, double lost, const Expr& kept,
                           const char* what) const;

 private:
  [[nodiscard]] double variation_of(const Expr& formula, const Expr& weight) const;
  Expr integrand_of(const Formula& formula, const Expr& volume_fraction);

  const Model& given_;
  const Stage& stage_;
  PartMeans& means_;
  Domain* domain_;
  Solid solid_;
  Solid lumped_;
  std::optional<Expr> volume_fraction_;
};

}  // namespace quench::heat

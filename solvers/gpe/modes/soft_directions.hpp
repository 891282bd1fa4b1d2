// Finds every direction along which a stationary state's energy does not curve upwards: the
// eigenvectors of A with negative and with vanishing eigenvalues. The block grows with their
// number.
#pragma once

#include "solvers/gpe/modes/lobpcg.hpp"

namespace quench::gpe {

class SoftDirections {
 public:
  // Curvatures within `flat` of 0 count as none. Rounding keeps residuals above about `least`.
  SoftDirections(Lobpcg& lobpcg, double flat, double least);

  // Takes one iteration, and tells whether it was the last.
  bool iterate();

  // The curvatures of the soft directions so far, in rising order. Those are the first Ritz
  // vectors.
  [[nodiscard]] std::span<const double> curvatures() const {
    return std::span(values_).first(soft_);
  }
  // A shift that makes A positive, and is small otherwise.
  [[nodiscard]] double shift() const;
  // The scale of the first curvatures beyond the soft ones.
  [[nodiscard]] double next_curvature() const;

 private:
  // The block has at least so many vectors beyond the soft ones.
  static constexpr Index kLeastGuards = 4;

  bool starts_again();

  Lobpcg& lobpcg_;
  double flat_;
  double least_;
  Index certain_ = kLeastGuards;  // Up to so many soft directions hide no others.
  std::vector<double> values_;    // the Ritz values of the whole block
  Index soft_ = 0;
};

}  // namespace quench::gpe

// The second-order Runge-Kutta-Legendre method (Meyer, Balsara and Aslam, 2014), on the increments
// D_j = Y_j - Y_0, in which a uniform field has nothing to round:
//
//   D_0 = 0,   D_1 = first dt F(Y_0),
//   D_j = previous D_(j-1) + earlier D_(j-2) + dt (rate F(Y_(j-1)) + start F(Y_0)).
//
// The paper calls the last four weights mu_j, nu_j, mu~_j and gamma~_j.
#pragma once

#include <algorithm>

namespace quench {

class Rkl2Coefficients {
 public:
  struct Weights {
    double previous;
    double earlier;
    double rate;
    double start;
    double time;  // the time of Y_(j-1), as a fraction of the step
  };

  // The scheme with the fewest stages that is stable for this dt times stiffness. The number is
  // odd, because an even number leaves the finest mode undamped.
  static Rkl2Coefficients stable_for(double stiff_step) {
    Rkl2Coefficients scheme(3);
    while (scheme.stability_bound() < stiff_step) scheme.stages_ += 2;
    return scheme;
  }

  explicit Rkl2Coefficients(int stages) : stages_(stages) {}

  [[nodiscard]] int stages() const { return stages_; }
  // The largest stable dt times stiffness.
  [[nodiscard]] double stability_bound() const { return (stages_ * (stages_ + 1.0) - 2) / 2; }
  [[nodiscard]] double first() const { return 2 / stability_bound() / 3; }

  // The weights of stage j, for j from 2.
  [[nodiscard]] Weights of_stage(int j) const {
    const double previous = (2.0 * j - 1) / j * b(j) / b(j - 1);
    const double rate = previous * 2 / stability_bound();
    return {previous, -(j - 1.0) / j * b(j) / b(j - 2), rate, -(1 - b(j - 1)) * rate,
            j == 2 ? first() : Rkl2Coefficients(j - 1).stability_bound() / stability_bound()};
  }

 private:
  static double b(int stage) {
    const double j = std::max(stage, 2);
    return (j * j + j - 2) / (2 * j * (j + 1));
  }

  int stages_;
};

}  // namespace quench

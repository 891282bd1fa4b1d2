// The second-order Runge-Kutta-Legendre method (Meyer, Balsara and Aslam, 2014), on the increments
// D_j = Y_j - Y_0, in which a uniform field has nothing to round:
//
//   D_0 = 0,   D_1 = first dt F(Y_0),
//   D_j = previous D_(j-1) + earlier D_(j-2) + dt (rate F(Y_(j-1)) + start F(Y_0)).
#pragma once

namespace quench {

class Rkl2Coefficients {
 public:
  struct Weights {
    double previous;
    double earlier;
    double rate;
    double start;
    double time;  // of Y_(j-1), as a share of the step
  };

  // The fewest stages that are stable for this dt times stiffness. They are odd in number, because
  // an even number leaves the finest mode undamped.
  static Rkl2Coefficients stable_for(double stiff_step);

  explicit Rkl2Coefficients(int stages) : stages_(stages) {}

  [[nodiscard]] int stages() const { return stages_; }
  // The largest stable dt times stiffness.
  [[nodiscard]] double reach() const { return (stages_ * (stages_ + 1.0) - 2) / 2; }
  [[nodiscard]] double first() const { return 2 / reach() / 3; }
  [[nodiscard]] Weights of_stage(int j) const;  // from 2

 private:
  int stages_;
};

}  // namespace quench

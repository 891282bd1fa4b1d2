// The terms of H as formulas. The part that is not local is a sum over axes,
//
//   T_x = k_x^2 / 2m + rotation y k_x,   T_y = k_y^2 / 2m - rotation x k_y,   T_z = k_z^2 / 2m,
//
// and each T is diagonal once its own axis is transformed. Formulas of k read the index along that
// axis as the number of a mode.
#pragma once

#include "solvers/gpe/problem.hpp"

namespace quench::gpe {

class Hamiltonian {
 public:
  Hamiltonian(const Grid& grid, const Boundaries& boundaries, Model model);

  [[nodiscard]] const Grid& grid() const { return grid_; }
  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const formula::Expr& potential() const { return model_.potential.value.re; }
  [[nodiscard]] const formula::Expr& g() const { return model_.g.value.re; }
  [[nodiscard]] const formula::Expr& rotation() const { return model_.rotation.value.re; }

  // In ascending order, without periodic axes of one point, where T is 0. Never empty.
  [[nodiscard]] const std::vector<int>& axes() const { return axes_; }
  [[nodiscard]] Basis basis(int axis) const;
  [[nodiscard]] double points(int axis) const { return static_cast<double>(grid_.points[axis]); }

  [[nodiscard]] formula::Expr kinetic_energy(int axis) const;
  [[nodiscard]] formula::Expr dispersion(int axis) const;  // T

  // The momentum of a Fourier mode, shifted by a part of the distance between modes. The mode at
  // the edge, which is as much left-moving as right-moving, has none.
  [[nodiscard]] formula::Expr momentum(int axis, double shift = 0) const;

  // L_z is the sum over x and y of lever(axis) momentum(axis).
  [[nodiscard]] static formula::Expr lever(int axis);

  // 1 in the outer third of the axis's wavenumbers.
  [[nodiscard]] formula::Expr in_tail(int axis) const;

  [[nodiscard]] double lowest_kinetic_energy() const;  // of half a wave across the box
  [[nodiscard]] double highest_kinetic_energy() const;

 private:
  // In waves across the box.
  [[nodiscard]] formula::Expr fourier_waves(int axis, double shift) const;
  [[nodiscard]] formula::Expr waves(int axis) const;
  [[nodiscard]] double energy_of_one_wave(int axis) const;

  Grid grid_;
  Boundaries boundaries_;
  Model model_;
  std::vector<int> axes_;
};

}  // namespace quench::gpe

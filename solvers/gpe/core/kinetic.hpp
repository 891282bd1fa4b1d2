// The part of H that has derivatives. It is a sum over axes of
//
//   T = (hbar k)^2 / 2m - (rotation lever + frame_velocity) hbar k,
//
// with the lever arms -y, x and 0. Each T is diagonal once its own axis is transformed. Formulas of
// k read the index along that axis as the number of a mode. The local split step takes smooth
// symbols for k and k^2.
#pragma once

#include "solvers/gpe/core/model.hpp"
#include "solvers/mesh/mesh.hpp"

namespace quench::gpe {

class Kinetic {
 public:
  // The model must outlive this object.
  Kinetic(const Grid& grid, const Boundaries& boundaries, const Model& model);

  // The kinetic terms as sweeps on a mesh's padded lines see them. Without padding, a plain copy.
  [[nodiscard]] Kinetic on_lines_of(const Mesh& mesh) const;

  // The axes in ascending order, without periodic ones of one point, where T is 0. Never empty.
  [[nodiscard]] const std::vector<int>& axes() const { return axes_; }
  [[nodiscard]] Basis basis(int axis) const { return basis_of(boundaries_[axis]); }
  [[nodiscard]] double points(int axis) const { return static_cast<double>(grid_.points[axis]); }

  [[nodiscard]] double all_points() const { return static_cast<double>(grid_.whole().points()); }

  [[nodiscard]] Expr wavenumber_squared(int axis) const;
  // The k of a Fourier mode, shifted by a fraction of the distance between modes. It is 0 for
  // the Nyquist mode, which is as much left-moving as right-moving.
  [[nodiscard]] Expr wavenumber(int axis, double shift = 0) const;
  [[nodiscard]] static Expr lever(int axis);

  // hbar^2 / 2m
  [[nodiscard]] double stiffness(int component) const;
  [[nodiscard]] Expr energy(int axis, int component) const;
  // The terms of T that come from the frame's rotation and from its velocity.
  [[nodiscard]] Expr rotation_energy(int axis) const;
  [[nodiscard]] Expr drift_energy(int axis) const;
  [[nodiscard]] Expr dispersion(int axis, int component) const;  // T

  // 1 in the outer third of the axis's wavenumbers. With smooth symbols, its edge is smooth too.
  [[nodiscard]] Expr in_tail(int axis) const;
  // 1 in the one or two modes of the largest wavenumber, which smooth symbols cannot pick out.
  [[nodiscard]] Expr at_nyquist(int axis) const;

  [[nodiscard]] double lowest_energy() const;   // for half a wave across the box
  [[nodiscard]] double highest_energy() const;  // within the cutoff

  // An axis that is too short for two halos is never cut, so it keeps the true symbols.
  static bool can_be_cut(const Grid& grid, int axis);

 private:
  [[nodiscard]] bool is_smooth(int axis) const { return model_.halo && can_be_cut(grid_, axis); }
  // The mode's number of wavelengths across the box.
  [[nodiscard]] Expr waves(int axis) const;
  [[nodiscard]] double wavenumber_of_one_wave(int axis) const;

  Grid grid_;
  Boundaries boundaries_;
  const Model& model_;
  std::vector<int> axes_;
  std::array<double, kAxes> first_mode_{};  // the index at which the modes begin
};

}  // namespace quench::gpe

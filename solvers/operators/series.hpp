// The series in which the spectral method expands a field: Fourier along periodic axes, and cosines
// or sines between walls.
//
// A cosine series is the sine series of the field with every other point negated, in reverse order.
// A real field's negative modes along x repeat its positive ones, so only the latter need be
// stored. The field is then the real part of their sum, each counted as often as it occurs.
#pragma once

#include <span>
#include <vector>

#include "solvers/exec/spectral_pipeline.hpp"
#include "solvers/mesh/boundary_conditions.hpp"
#include "solvers/operators/wave_vector.hpp"

namespace quench {

// The axes of the grid that end in walls, and those at which a field is held at a value.
AxisSet wall_axes(const Grid& grid, const BoundaryConditions& conditions);
AxisSet held_axes(const BoundaryConditions& conditions, std::size_t field);
// The axes at whose walls a multiplier takes its argument for a sine series, whatever its parity:
// those that hold all the fields that it reads, or all fields if it reads none. There are none for
// an argument with a derivative or a multiplier, which goes by its parity alone.
AxisSet held_axes_of(const Expr& argument, std::span<const FaceConditions> walls);

// The share of a grid's wavenumbers that the two-thirds rule keeps.
constexpr double kDealiasedBand = 2.0 / 3;

struct Series {
  Grid grid;
  AxisSet walls = 0;
  AxisSet sines = 0;  // the walls at which the field is 0. At the others it has no gradient.
  bool is_half_spectrum = false;
  // Whether only the modes within the two-thirds rule exist.
  bool is_dealiased = false;
  AxisSet without_nyquist = 0;

  // The axes in the order of the forward transforms. A half spectrum must begin with x. Otherwise x
  // comes last, so that the sweep with the most arrays reads them in order.
  [[nodiscard]] std::vector<int> axes() const;

  // How many of a mode's waves fit the box, and its wave vector, as formulas of its indices.
  [[nodiscard]] Expr waves(int axis) const;
  [[nodiscard]] WaveVector wave_vector() const;
  // How often the mode occurs in the field: 0 if it is left out, and 2 if it stands for two.
  [[nodiscard]] Expr multiplicity() const;
  // How many modes along x must be stored.
  [[nodiscard]] Index modes_along_x() const;

  // A value at the points as the first transform must take it, and the reverse.
  [[nodiscard]] Value alternated(const Value& value) const;
  // The factor that makes the inverse transforms undo the forward ones.
  [[nodiscard]] double normalisation() const {
    return 1 / static_cast<double>(grid.whole().points());
  }
  // Appends the transforms along some of axes(). The inverse ones go backwards.
  void forward(SpectralPipeline& pipeline, std::span<const int> along) const;
  void inverse(SpectralPipeline& pipeline, std::span<const int> along) const;
};

}  // namespace quench

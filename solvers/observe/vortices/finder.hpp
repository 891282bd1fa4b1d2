// Finds, on the device, the faces between four points about which a complex field winds.
#pragma once

#include "solvers/observe/vortices/background_density.hpp"
#include "solvers/observe/vortices/cell_corners.hpp"
#include "solvers/stage/interpolation.hpp"

namespace quench {

struct Vortex {
  int component;
  std::array<double, kAxes> at;
  int charge;  // about the face's normal
};

// "vortex_count" or "vortex_length"
const char* vortex_column(int dimensions);

// Everything is collective.
class VortexFinder {
 public:
  // The number of complex work fields that the search takes from the domain.
  static int work_fields(bool is_spectral) { return is_spectral ? 1 : 3; }

  // The stage must look for vortices. The state's fields are the components.
  VortexFinder(Domain& domain, const Stage& stage, const Variables& variables, int components);

  // In 2D their number, and in 3D their length.
  double amount(const State& state, const Clock& clock);
  // On the root alone: by component, and then by z, y and x.
  std::vector<Vortex> list(const State& state, const Clock& clock);

 private:
  using Visit = std::function<void(int component, const Block& chunk, Bindings& bindings)>;

  // For each component: its peak density, and then the peak of its gradient's square.
  std::vector<double> extremes(const State& state);
  void search(const State& state, const Clock& clock, Index most_points, const Visit& visit);
  void read_marks(int component, const Block& piece, std::vector<double>& found) const;

  Domain& domain_;
  CellCorners corners_;
  std::vector<int> normals_;
  std::vector<int> derived_read_;  // the derived fields that `where` reads
  std::optional<Kernel> extremes_;
  BackgroundDensity background_;
  std::vector<Kernel> counters_;  // by component
  std::vector<Kernel> markers_;   // by component
  Buffer marks_;
};

}  // namespace quench

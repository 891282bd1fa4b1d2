// Finds, on the device, the plaquettes about which the phase of a complex field winds.
#pragma once

#include "solvers/observe/vortices/background_density.hpp"
#include "solvers/observe/vortices/cell_corners.hpp"
#include "solvers/stage/interpolation.hpp"

namespace quench {

struct Vortex {
  int component;  // the field's place in the state
  std::array<double, kAxes> at;
  int charge;  // the winding number about the plaquette's normal
};

// The column's name: "vortex_count" in 2D, and "vortex_length" in 3D.
const char* vortex_column(int dimensions);

// Every method is collective.
class VortexFinder {
 public:
  // The number of complex work fields that the search takes from the domain.
  static int work_fields(bool is_spectral) { return is_spectral ? 1 : 3; }

  // The stage must look for vortices. `state` describes the state's fields, which are the
  // components.
  VortexFinder(Domain& domain, const Stage& stage, const Variables& variables,
               std::span<const NamedFormula> state);

  // The number of vortices in 2D, and the length of their lines in 3D.
  ByMember<double> amounts(const State& state, const Clock& clock);
  // The vortices of a batch of one, on the root alone, sorted by component and then by z, y and x.
  std::vector<Vortex> list(const State& state, const Clock& clock);

 private:
  using Visit = std::function<void(int component, const Block& chunk, Bindings& bindings)>;

  // Calls `visit` for each component and chunk, with all that the kernels read bound.
  void search(const State& state, const Clock& clock, Index most_points, const Visit& visit);
  // For each searched component: its peak density, and then the peak of its gradient's square.
  ByMember<std::vector<double>> find_extremes(const State& state);
  void read_marks(int component, const Block& chunk, std::vector<double>& found) const;

  Domain& domain_;
  CellCorners corners_;
  std::vector<int> normals_;
  std::vector<int> searched_;  // the components
  std::map<int, bool>
      derived_read_;     // the derived fields that `where` reads: whether each is complex
  MemberScalars peaks_;  // the peak density of the searched component, and that of all
  std::optional<Kernel> extremes_;
  BackgroundDensity background_;
  std::map<int, Kernel> counters_;  // by component
  std::map<int, Kernel> markers_;   // by component
  Buffer marks_;
};

}  // namespace quench

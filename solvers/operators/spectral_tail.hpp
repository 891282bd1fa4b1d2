// The spectral tail: how much of a state's squared norm lies in the shortest waves that its method
// can carry. A tail that grows shows that the grid no longer resolves the state.
#pragma once

#include <array>
#include <optional>

#include "solvers/exec/spectral_pipeline.hpp"
#include "solvers/exec/stencil_kernel.hpp"
#include "solvers/operators/finite_differences.hpp"
#include "solvers/operators/series.hpp"
#include "solvers/stage/restart_state.hpp"

namespace quench {

// Integrals of the squares of all the fields.
struct SpectralTail {
  double norm = 0;
  double tail = 0;
  std::array<double, kAxes> along{};  // the tail of each axis alone
  // In the outermost one or two modes of each axis, where a method has measured that.
  std::array<double, kAxes> at_nyquist{};

  SpectralTail& operator+=(const SpectralTail& more);
  // The axis with the largest tail.
  [[nodiscard]] const char* worst_axis() const;
  // Whether the outermost modes are known to be faint beside the rest of the tail.
  [[nodiscard]] bool dies_away(const Grid& grid) const;
};

// What the tail has gained since the first call, over the largest norm so far. `memory` keeps both.
// While the norm is still small and growing fast, as when matter has just begun to enter an empty
// box, the gain says nothing about the result; then there is none, unless the stage has ended.
std::optional<double> tail_gain(const SpectralTail& now, bool is_last, Numbers& memory);

// Makes tail_gain() count from an earlier state than that of its first call.
void remember_first_tail(const SpectralTail& first, Numbers& memory);
// Remembers the first tail of a smooth state. Its tail does not fluctuate as that of noise does, so
// any rise counts.
void remember_smooth_tail(const SpectralTail& first, Numbers& memory);

// The tail on a stencil, which has no transform. A central difference of order p, at least 4,
// weights a wave by sin(k h / 2)^(2 p). Points next to a wall are left out.
class DifferenceTail {
 public:
  // The depth of the halo that it reads.
  static int reach(int order) { return std::max(order / 2, 2); }

  // `halos` must outlive this object.
  DifferenceTail(Domain& domain, const DifferenceScheme& scheme, const std::vector<bool>& complex,
                 HaloExchange& halos);
  // Collective.
  ByMember<SpectralTail> measure(const FieldSet& fields, const Clock& clock);

 private:
  double cell_volume_;
  std::optional<StencilKernel> kernel_;
};

// The tail of a formula's series: the outer third of the modes that it has along any axis.
class SeriesTail {
 public:
  struct Measured {
    SpectralTail kept;
    double left_out = 0;  // the squared norm in the modes that the series lacks
  };

  // The formula may read the state and the clock. `spectrum` is the domain of the series' modes.
  SeriesTail(Domain& domain, Domain& spectrum, const Series& series, const Value& formula);
  // Collective. Overwrites `spare`, a complex field of the spectrum.
  ByMember<Measured> measure(const Bindings& state, Field& spare);

 private:
  SpectralPipeline pipeline_;
};

}  // namespace quench

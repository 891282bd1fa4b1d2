// Measures how well the series of a spectral stage resolve its fields: their tail, and what the
// series leave out of the start and of the sources.
#pragma once

#include "solvers/equations/problem.hpp"
#include "solvers/integrators/etdrk4.hpp"
#include "solvers/operators/spectral_tail.hpp"

namespace quench::equations {

class SpectralResolution {
 public:
  struct Measured {
    SpectralTail tail;
    // The squared norms that the modes which are left out would have had at the stage's end.
    double lost_of_fields = 0;
    double lost_of_sources = 0;
  };

  // Whether any rest moves a wave of the state to other wavenumbers. If none does, each mode
  // evolves by itself, and the grid does not matter.
  static bool is_needed(const Grid& grid, const SemiDiscreteSystem& system);

  // `method` must outlive this object, which borrows its spare arrays.
  SpectralResolution(Domain& domain, const Stage& stage, const SemiDiscreteSystem& system,
                     Etdrk4& method);

  // Whether any field's series is dealiased.
  [[nodiscard]] bool is_dealiased() const { return is_dealiased_; }

  // Collective.
  ByMember<Measured> measure(const Bindings& state);

 private:
  struct OfField {
    SeriesTail field;
    Expr damping;  // the least rate at which the linear part damps a mode at the cutoff
    std::optional<SeriesTail> source{};
  };

  double duration_;
  bool is_dealiased_ = false;
  Etdrk4& method_;
  std::vector<OfField> of_fields_;
};

}  // namespace quench::equations

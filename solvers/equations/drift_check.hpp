// The `drift` check of a deck's own equations. A periodic box keeps the amount of a field whose
// rate is a divergence, and a user who writes "insulated" or "closed" expects the walls to keep it
// too.
#pragma once

#include "solvers/equations/problem.hpp"
#include "solvers/exec/spectral_pipeline.hpp"

namespace quench::equations {

class DriftCheck {
 public:
  // A stage on a stencil lends `halos`, and a spectral one `spare` fields for its derivatives. Both
  // must outlive the check.
  DriftCheck(const EquationsProblem& problem, std::size_t stage, Domain& domain,
             HaloExchange* halos, FieldSet spare);

  // Collective. `rows` describe the members' fields at that time.
  void inspect(const FieldSet& fields, std::span<const DiagnosticsRow> rows, const Clock& clock,
               std::span<Numbers> memories, std::span<std::vector<Finding>> findings);

 private:
  // A field whose amount may change through walls that seem to hold it in.
  struct Leak {
    int field;
    bool is_closed;
    bool has_sources;
    // One of these two prepares a field whose sum is the rate of that change.
    std::optional<StencilKernel> differences{};
    std::optional<SpectralPipeline> transforms{};
    std::optional<GridKernel> sums{};
  };

  void watch_walls(const SemiDiscreteSystem& system, int field, HaloExchange* halos);
  Results measure(Leak& leak, const FieldSet& fields, const Clock& clock);
  Finding through_walls(const Leak& leak, const MemberResults& sums, const Clock& clock,
                        Numbers& memory) const;

  const EquationsProblem& problem_;
  const Model& model_;
  Domain& domain_;
  FieldSet spare_;
  std::vector<std::string> periodic_;  // the fields whose amounts a periodic box should keep
  std::vector<Leak> leaks_;
};

}  // namespace quench::equations

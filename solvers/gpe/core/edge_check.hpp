// Checks that the box is large enough for a cloud. Each measure is a share of the norm, in slabs
// that are 1/32 of the box thick. The seam is the slab around the two faces of a periodic axis.
#pragma once

#include <optional>

#include "solvers/exec/grid_kernel.hpp"
#include "solvers/exec/member_scalars.hpp"
#include "solvers/gpe/core/model.hpp"
#include "solvers/stage/formula_range.hpp"
#include "solvers/stage/restart_state.hpp"

namespace quench::gpe {

class EdgeCheck {
 public:
  // The stage and the model must outlive the check.
  EdgeCheck(Domain& domain, const Stage& stage, const Model& model);

  // Collective. `of_potential` binds what the potential reads. `energies` has each member's own
  // energy for each particle, beside which a kink in the potential may be negligible, or none if
  // the member is empty. The memories keep where each cloud has been.
  ByMember<std::vector<Finding>> inspect(const FieldSet& psi, const Clock& clock,
                                         const Bindings& of_potential,
                                         std::span<const std::optional<double>> energies,
                                         std::span<Numbers> memories);
  // Collective, for a stationary stage. By axis, the share of any fields' norm that lies at a kink.
  std::map<int, double> shares_at_kinks(const FieldSet& fields, double energy);

 private:
  static constexpr int kAllComponents = -1;

  // The shares of the norm of one component, or of all, near the faces of one axis.
  struct NearFaces {
    Index member;
    int axis;
    int component;
    double seam;
    double at_kink;     // in the seam, where the potential does not continue smoothly across it
    double in_eighths;  // in the emptier of the two outer eighths
    double in_quarters;
    // Below 1 for a component that is still nearly empty, and whose shares are scaled down by this.
    double fullness;
  };

  [[nodiscard]] bool is_isolated_along(int axis) const;
  [[nodiscard]] Expr mismatch_at_seam(int axis, int component) const;
  [[nodiscard]] Bindings selecting(const FieldSet& psi, int component) const;
  Bindings negligible_mismatches(const Clock& clock,
                                 std::span<const std::optional<double>> energies);
  [[nodiscard]] NearFaces near_faces(const MemberResults& sums, int axis, int component,
                                     double least_norm) const;
  // The share of the norm in each slab along an axis. One launch serves all members.
  std::vector<double> profile(const FieldSet& psi, Index member, int axis,
                              int component = kAllComponents);
  bool is_one_cloud(const FieldSet& psi, const NearFaces& near);
  // `on_both_sides` remembers whether the cloud lay near both faces before it reached the seam.
  double share_that_meets(const FieldSet& psi, const NearFaces& near, double& on_both_sides);
  void inspect_seam(const FieldSet& psi, const NearFaces& near, Numbers& memory,
                    std::vector<Finding>& findings);
  // `sums` has those of the whole, and then those of each component if they are watched.
  void inspect_faces(const FieldSet& psi, std::span<const Results> sums, Index member,
                     Numbers& memory, std::vector<Finding>& findings);
  Finding beyond_sphere(const FieldSet& psi, Index member, int axis);
  [[nodiscard]] bool watches_seams() const {
    return !model_.is_stochastic() && (stage_.evolves() || stage_.is_stationary());
  }

  Domain& domain_;
  const Stage& stage_;
  const Model& model_;
  const Grid& grid_ = stage_.grid;
  std::vector<int> axes_;  // those that any of the checks watches
  MemberScalars least_mismatch_;
  ByMember<bool> interacts_;
  std::optional<MemberRanges> potentials_;
  std::optional<GridKernel> near_faces_;
  std::optional<GridKernel> slabs_;  // made on first use, as most runs never need it
  std::map<std::pair<int, int>, Results> profiles_;  // of this inspection, by axis and component
};

}  // namespace quench::gpe

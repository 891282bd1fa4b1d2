// Finds the lowest modes of a stationary state: first its soft directions and its symmetries, then
// the modes that are asked for, and then any more that it takes to know the fastest growth.
#pragma once

#include "solvers/base/errors.hpp"
#include "solvers/gpe/modes/amplitudes.hpp"
#include "solvers/gpe/modes/soft_directions.hpp"

namespace quench::gpe {

class BogoliubovSolver {
 public:
  // Adds to the Hamiltonian's cache, which must be filled before begin(). `reserved` is what the
  // domain has room for, which must include vectors_for() and the Hessian's own fields.
  BogoliubovSolver(Domain& domain, const Stage& stage, Hamiltonian& hamiltonian,
                   FieldCount reserved);

  // The number of vectors that the search needs at a minimum. At a saddle it takes more as it finds
  // the directions that lead down.
  static Index vectors_for(const Stage& stage, const Model& model);

  // `row` has the state's diagnostics. Throws a SharedError of that kind of failure if the state is
  // not stationary.
  void begin(const FieldSet& psi, const DiagnosticsRow& row, Failure failure);
  void iterate();

  [[nodiscard]] bool has_converged() const { return search_ && search_->has_converged(); }
  [[nodiscard]] bool has_stalled() const { return search_ && search_->has_stalled(); }
  [[nodiscard]] double residual() const { return search_ ? search_->residual() : 1; }
  [[nodiscard]] double unit_of_energy() const { return hessian_.unit(); }
  // The fastest growth among the modes that have converged, in that unit.
  [[nodiscard]] double fastest_growth() const { return fastest_growth_; }
  // Whether more modes are negative or grow than the search has reached.
  [[nodiscard]] bool misses_anomalous_modes() const {
    return search_ && search_->up_to_last_anomalous() > search_->count();
  }

  // Ends the solve, and gives the stage's modes as they are by now.
  std::vector<Amplitudes> finish();

 private:
  [[nodiscard]] bool has_room(Index more_vectors) const;
  void reserve(Index vectors);
  void seek_soft_directions();
  void begin_search();
  void seek_modes();

  Domain& domain_;
  const Stage& stage_;
  const Stationary& solve_ = stage_.stationary();
  const Hamiltonian& hamiltonian_;
  FieldCount reserved_;
  Index room_;  // in vectors
  BlockAlgebra algebra_{domain_, hamiltonian_.components()};
  Hessian hessian_;
  Generators generators_{algebra_, hamiltonian_, hessian_.state()};
  Lobpcg lobpcg_{algebra_, hessian_, [this](Index vectors) { reserve(vectors); }};

  // The curvatures that count as none: along any direction, and along a motion that H allows.
  double flat_ = 0;
  double pinning_ = 0;

  std::optional<SoftDirections> soft_;
  std::vector<Vector> at_rest_;  // the modes of zero frequency that no symmetry gives
  std::optional<ModeSearch> search_;
  double fastest_growth_ = 0;
};

}  // namespace quench::gpe

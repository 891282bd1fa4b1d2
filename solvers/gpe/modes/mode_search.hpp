// Iterates on the Bogoliubov problem for the modes of least |frequency|.
//
// Frequencies come in opposite pairs, so these lie in the middle of the spectrum, where projecting
// could miss modes or invent them. It does neither if A is positive outside the subspace. So the
// soft directions must be locked in it.
#pragma once

#include "solvers/gpe/modes/ritz_pairs.hpp"

namespace quench::gpe {

class ModeSearch {
 public:
  struct Settings {
    Index count;
    double tolerance;         // on |A y - lambda J y| / |lambda y|
    double shift;             // for the preconditioner
    double scale;             // a guess at the frequencies, in the Hessian's unit
    std::vector<Index> flat;  // the locked vectors that A takes to 0
  };

  ModeSearch(Lobpcg& lobpcg, Settings settings);

  // The most Ritz vectors that a search for so many modes keeps.
  static Index block_for(Index count) { return 2 * (count + std::max<Index>(2, count / 4)) + 1; }

  void iterate();
  // Goes on to find more modes.
  void widen(Index count);
  [[nodiscard]] Index count() const { return settings_.count; }
  // How many modes it takes to reach all that are anomalous: negative, or growing. The subspace
  // shows each of those from the start, but only some of the modes below them.
  [[nodiscard]] Index up_to_last_anomalous() const { return up_to_last_anomalous_; }
  // The largest growth rate among the wanted modes, in the Hessian's unit.
  [[nodiscard]] double fastest_growth() const;

  [[nodiscard]] bool has_converged() const { return has_converged_; }
  [[nodiscard]] bool has_stalled() const { return idle_iterations_ >= kPatience; }
  // The largest residual among the wanted modes.
  [[nodiscard]] double residual() const { return residual_; }
  // What a residual is measured against: |lambda|, unless that is tiny.
  [[nodiscard]] double measure_of(Complex lambda) const;
  // Frequencies that differ by less than this share of themselves cannot be told apart.
  [[nodiscard]] double degeneracy() const { return settings_.tolerance / 2; }

  // The wanted pairs, with any more of the last one's level. Their coordinates count the Ritz
  // vectors.
  [[nodiscard]] const std::vector<RitzPair>& pairs() const { return pairs_; }

 private:
  static constexpr Index kPatience = 40;  // so many iterations without progress make a stall

  [[nodiscard]] std::vector<RitzVector> real_vectors_of(std::span<const RitzPair> pairs) const;
  void note_progress(Index converged);

  Lobpcg& lobpcg_;
  Settings settings_;
  std::vector<RitzPair> pairs_;
  Index up_to_last_anomalous_ = 0;
  bool has_converged_ = false;
  double residual_ = 1;

  double best_residual_ = std::numeric_limits<double>::infinity();
  Index most_converged_ = 0;
  Index idle_iterations_ = 0;
};

}  // namespace quench::gpe

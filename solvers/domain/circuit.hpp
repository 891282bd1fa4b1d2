// Chains that run in turn, over and over, on the same fields. Sweeps along x and y that follow each
// other, also from one chain to the next, run as a relay where the back end gains by that.
#pragma once

#include <map>

#include "solvers/domain/chain.hpp"

namespace quench {

class Circuit {
 public:
  Circuit(Domain& domain, std::vector<Chain> chains);

  // Collective. The last sweeps may wait for those of the next turn, so nothing else may use the
  // fields until settle().
  const Chain& run(Index turn, std::span<Field* const> fields, std::span<const double> scalars);
  void settle();

  [[nodiscard]] const Chain& chain(Index turn) const { return chains_[turn % chains_.size()]; }

 private:
  struct Team {
    std::vector<Pass*> legs;
    std::unique_ptr<Relay> relay;
    Workload workload;
  };
  struct Waiting {
    Pass* pass;
    std::vector<double> scalars;
  };

  void add_team(std::vector<Pass*> legs);
  // Says whether the sweep has joined a team, which runs once it is complete.
  bool enlist(Pass& pass, std::span<Field* const> fields, std::span<const double> scalars);

  Domain& domain_;
  std::vector<Chain> chains_;
  std::map<const Pass*, Team> teams_;  // by their first legs
  std::vector<Waiting> waiting_;
  std::vector<Launch> launches_;  // theirs
};

}  // namespace quench

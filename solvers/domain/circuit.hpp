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
  struct Place {
    Relay* relay;
    std::size_t legs;
    bool is_last;
    Workload workload;
  };
  struct Waiting {
    Pass* pass;
    std::vector<double> scalars;
  };

  void add_relay(std::span<Pass* const> legs);

  Domain& domain_;
  std::vector<Chain> chains_;
  std::vector<std::unique_ptr<Relay>> relays_;
  std::map<const Pass*, Place> places_;
  std::vector<Waiting> waiting_;
  std::vector<Launch> launches_;  // theirs
};

}  // namespace quench

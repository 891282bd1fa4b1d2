// A preconditioner for composites of high contrast. A cluster of cells that conduct well among
// themselves, and poorly to all others, can warm as a whole at almost no cost. A geometric
// multigrid cannot see that, so this adds a Jacobi step on the clusters to it (an additive coarse
// space):
//
//   z = M^-1 r + P diagonal(P^T A P)^-1 P^T r,  where a column of P is 1 on one cluster.
//
// The sums over the clusters are made on the host. Every method is collective.
#pragma once

#include <optional>

#include "solvers/linear/connected_components.hpp"
#include "solvers/linear/linear_operator.hpp"
#include "solvers/linear/multigrid_level.hpp"

namespace quench {

class ClusterCorrection final : public Preconditioner {
 public:
  // The arguments must outlive the correction. `multigrid` is M^-1.
  ClusterCorrection(Preconditioner& multigrid, MultigridLevel& matrix, HaloExchange& halos,
                    AxisSet periodic)
      : multigrid_(multigrid), matrix_(matrix), halos_(halos), periodic_(periodic) {}

  // Call whenever the matrix has changed, and fill its halos before the next apply(). Unless it is
  // to be used, the correction is 0 and costs nothing.
  void reset(bool is_used) {
    is_used_ = is_used;
    clusters_.reset();
  }

  // Whether the conductances jump anywhere, as they do at the edge of a cluster.
  bool can_help();

  void apply(Field& r, Field& z, Field& work) override;

 private:
  struct Kernels {
    Kernel strongest;
    Kernel links;
    Kernel leaks;
  };

  void find_clusters(Field& strongest, Field& work);

  Preconditioner& multigrid_;
  MultigridLevel& matrix_;
  HaloExchange& halos_;
  AxisSet periodic_;
  bool is_used_ = false;
  // The next kernels are compiled on first use.
  std::optional<Kernel> jumps_;
  std::optional<Kernels> kernels_;
  std::optional<ConnectedComponents> clusters_;
  std::vector<double> leaks_;  // by cluster: the diagonal of P^T A P, or more
};

}  // namespace quench

// The integrals and means in formulas, as reductions whose results stay on the device:
//
//   Integrals integrals(grid);
//   const Expr rate = integrals(given);  // with loads in their places
//   integrals.prepare(Integrals::of_point_values(domain));
//   kernel.run({bindings, integrals.run(bindings)});
//
// The sums go in rounds, of one kernel each, because an integrand may hold other integrals.
#pragma once

#include <functional>
#include <map>
#include <unordered_map>
#include <vector>

#include "solvers/exec/grid_kernel.hpp"

namespace quench {

class Integrals {
 public:
  static constexpr ArrayArg kSums = ArrayArg::device_scalar("integral");

  // The integral of a formula over the part within each cell, over the cell's whole volume.
  using CellMean = std::function<Expr(const Expr& integrand)>;
  // Runs a round's reductions, and gives the kernel that has their results.
  using Round = std::function<Kernel&(const Bindings&)>;
  using MakeRound = std::function<Round(const Reductions&)>;

  // Makes the rounds of sums for integrands without derivatives.
  static MakeRound of_point_values(Domain& domain);

  // The integrals cover the cells where `mask` is not 0. This takes no memory on the device.
  explicit Integrals(Grid grid = {}, Expr mask = 1)
      : grid_(std::move(grid)), mask_(std::move(mask)) {}

  // A formula with loads of kSums in place of its integrals and means.
  Expr operator()(const Expr& formula, const CellMean& cell_mean = {});
  // A formula with its integrals back in place of their loads, on a uniform grid without a mask.
  [[nodiscard]] Expr restored(const Expr& formula) const;

  [[nodiscard]] bool empty() const { return sums_.empty(); }
  // Whether the loads in a formula, or any at all, change with the time or the fields.
  [[nodiscard]] bool varies(const Expr& formula) const;
  [[nodiscard]] bool varies() const { return !empty() && rounds_.rbegin()->first.varies; }
  [[nodiscard]] bool are_read_by(const GridKernel& kernel) const;
  // The reductions of each round. Their terms still hold any derivatives.
  [[nodiscard]] std::vector<Reductions> rounds() const;

  // Builds the kernels. Call it once all formulas have been given.
  void prepare(const MakeRound& make);
  // Collective. Binds kSums to the integrals of the given fields. Each call overwrites the same
  // places, so earlier bindings see the new results too.
  const Bindings& run(const Bindings& given);
  [[nodiscard]] const Bindings& last_results() const { return results_; }

 private:
  // Orders the rounds. Sums that never change come first, and run only once.
  struct RoundKey {
    bool varies = false;
    int depth = 0;

    auto operator<=>(const RoundKey&) const = default;
  };
  struct Sum {
    Expr node;
    RoundKey key;
  };
  struct Prepared {
    Reductions reductions;
    Round run{};
    Bindings results{};
  };

  Expr value_of(const Expr& node, const CellMean& cell_mean);
  Expr sum_for(const Expr& node, const Expr& term);

  Grid grid_;
  Expr mask_;
  Rewriter merge_ = formula::merger();
  std::unordered_map<const void*, Expr> values_;  // by the identity of the merged node
  std::vector<Sum> sums_;
  std::map<RoundKey, Prepared> rounds_;
  Bindings results_;
};

// Whether any integral or mean in the formula depends on the deck's variables.
bool integrates_fields(const Expr& formula);
// Whether the formula has any other operator, within its integrals or outside them.
bool has_other_operators(const Expr& formula);

}  // namespace quench

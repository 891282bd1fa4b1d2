// A back end's operation over the whole grid. It transposes its fields as it needs, so solvers are
// written as if there were one rank. Its formulas may use coordinates.
#pragma once

#include <bitset>
#include <initializer_list>
#include <memory>

#include "solvers/domain/tables.hpp"

namespace quench {

class Pass {
 public:
  // `tables` must be filled before the first run, and outlive the pass.
  Pass(Domain& domain, PointwiseSpec spec, const Tables* tables = nullptr);
  Pass(Domain& domain, SweepSpec spec, const Tables* tables = nullptr);

  // Collective. Field i goes in slot i; one that the pass does not use may be null.
  Pass& run(std::span<Field* const> fields, std::span<const double> scalars = {});
  Pass& run(std::initializer_list<Field*> fields, std::span<const double> scalars = {}) {
    return run(std::span(fields.begin(), fields.size()), scalars);
  }

  // Collective, for a sweep from slot 0 to slot 1 along the axis that both layouts hold whole. It
  // stores straight into the other layout, so the transpose needs no pass of its own.
  void run_turning(Field& field, std::span<const double> scalars);

  // Collective: the last run's reductions over all ranks.
  [[nodiscard]] std::vector<double> totals() const;

 private:
  void note_reads(std::span<const formula::Expr> roots);
  [[nodiscard]] Layout choose_layout(std::span<Field* const> fields) const;

  Domain* domain_;
  const Tables* tables_;
  std::optional<Layout> required_layout_;
  std::bitset<kFieldSlots> reads_;
  std::bitset<kFieldSlots> writes_;
  std::vector<Fold> folds_;
  std::unique_ptr<Operation> operation_;
  std::vector<View> views_;
};

// Sums of `terms`, as reductions.
std::vector<Reduction> sums(std::initializer_list<formula::Expr> terms);

}  // namespace quench

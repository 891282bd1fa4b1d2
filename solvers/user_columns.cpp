#include "solvers/user_columns.hpp"

namespace quench {

UserColumns::UserColumns(Domain& domain, const Stage& stage, const Variables& variables,
                         Interpolation interpolation)
    : columns_(stage.observables.columns),
      cell_volume_(domain.grid().cell_volume()),
      probes_(domain, stage, std::move(interpolation)) {
  formula::Rewriter resolve = resolver(variables);
  std::vector<Reduction> reductions;
  reductions.reserve(columns_.size());
  for (const ReducedColumn& column : columns_)
    reductions.push_back({column.fold, resolve(column.formula.value.re)});
  for (const PointwiseSpec& batch : in_batches(domain.pointwise(), within(stage.part, reductions)))
    passes_.emplace_back(domain, batch);
}

Row UserColumns::measure(const State& state, const Clock& clock) {
  Row row;
  auto column = columns_.begin();
  for (Pass& pass : passes_) {
    for (const double total : pass.run(state.in_slots(), clock).totals()) {
      row[column->name] = column->fold == Fold::kSum ? total * cell_volume_ : total;
      ++column;
    }
  }
  probes_.measure(state, clock, row);
  return row;
}

}  // namespace quench

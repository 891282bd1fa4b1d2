#include "solvers/observe/user_diagnostics.hpp"

namespace quench {

UserDiagnostics::UserDiagnostics(Domain& domain, const Stage& stage, const Variables& variables,
                                 Interpolation interpolation)
    : columns_(stage.observables.columns),
      cell_volume_(domain.grid().cell_volume()),
      probes_(domain, stage, std::move(interpolation)) {
  formula::Rewriter resolve = resolver(variables);
  std::vector<Reduction> reductions;
  reductions.reserve(columns_.size());
  for (const ReducedColumn& column : columns_)
    reductions.push_back({column.fold, resolve(column.formula.value.re)});
  for (const PointwiseSpec& batch :
       in_batches(domain.pointwise(), within(stage.solid_mask, reductions)))
    kernels_.emplace_back(domain, batch);
}

DiagnosticsRow UserDiagnostics::measure(const State& state, const Clock& clock) {
  DiagnosticsRow row;
  auto column = columns_.begin();
  for (GridKernel& kernel : kernels_) {
    for (const double total : kernel.run(state.in_slots(), clock).results()) {
      row[column->name] = column->fold == ReduceOp::kSum ? total * cell_volume_ : total;
      ++column;
    }
  }
  probes_.measure(state, clock, row);
  return row;
}

}  // namespace quench

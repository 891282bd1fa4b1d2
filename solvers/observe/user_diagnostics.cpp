#include "solvers/observe/user_diagnostics.hpp"

namespace quench {

namespace {

constexpr ResultName kColumn{"column"};

KernelSpec reducing_columns(const Stage& stage, const Variables& variables,
                            const Interpolation& interpolation) {
  Rewriter resolve = resolver(variables);
  Reductions reductions;
  for (const ReducedColumn& column : stage.observables.columns) {
    Expr term = interpolation.integrands.empty() ? column.formula.value.re
                                                 : interpolation.integrands.at(reductions.size());
    if (column.op == ReduceOp::kSum) term = term * stage.grid.relative_volume();
    reductions.push_back({kColumn[std::ssize(reductions)], column.op, resolve(term)});
  }
  return {"user_columns", {}, within(stage.solid_mask, reductions)};
}

}  // namespace

UserDiagnostics::UserDiagnostics(Domain& domain, const Stage& stage, const Variables& variables,
                                 Interpolation interpolation)
    : columns_(stage.observables.columns),
      cell_volume_(domain.grid().cell_volume()),
      reductions_(domain, reducing_columns(stage, variables, interpolation)),
      probes_(domain, stage, std::move(interpolation)) {}

ByMember<DiagnosticsRow> UserDiagnostics::measure(const State& state, const Clock& clock) {
  const Results results = reductions_.run({state.bindings(), clock}).results();
  ByMember<DiagnosticsRow> rows = results.each([&](const MemberResults& own) {
    DiagnosticsRow row;
    for (Index i = 0; const ReducedColumn& column : columns_)
      row[column.name] = own[kColumn[i++]] * (column.op == ReduceOp::kSum ? cell_volume_ : 1);
    return row;
  });
  probes_.measure(state, clock, rows);
  return rows;
}

}  // namespace quench

#include "tests/support/run.hpp"

#include <gtest/gtest.h>

#include "kernels/cpu/backend.hpp"
#include "solvers/observe/user_diagnostics.hpp"
#include "solvers/problem/derived_fields.hpp"
#include "solvers/stage/host_transfer.hpp"

namespace quench::test {

Values whole_state(const Problem& problem, Domain& domain, const State& state) {
  const Block whole = problem.grid().whole();
  Sampler sampler(domain, problem.state_fields(), problem.variables(), Precision::kDouble, 1);
  std::vector<double> parts;
  for (const ArraySource& source : sampler.sample(state, {})) {
    const Index start = std::ssize(parts);
    parts.resize(start + 2 * whole.points());
    for (const Block& piece : source.pieces) {
      source.fetch(piece, domain.staging().data());
      const auto* values = reinterpret_cast<const double*>(domain.staging().data());
      for_each_point(piece.count, [&](Index3 p, Index) {
        for (int axis = 0; axis < kAxes; ++axis) p[axis] += piece.first[axis];
        const Index place = start + 2 * (p[0] + whole.count[0] * (p[1] + whole.count[1] * p[2]));
        parts[place] = *values++;
        if (source.type.complex) parts[place + 1] = *values++;
      });
    }
  }
  parts = domain.ranks().allreduce(parts, std::vector(parts.size(), ReduceOp::kSum));
  Values values;
  for (std::size_t i = 0; i < parts.size(); i += 2) values.emplace_back(parts[i], parts[i + 1]);
  return values;
}

Outcome run_problem(const Problem& problem, Backend& backend, const Communicator& ranks,
                    const TransportOptions& transport) {
  Domain domain = problem.domain_on(backend, ranks, transport);
  const std::unique_ptr<Solver> solver = problem.start(domain);
  Outcome outcome;
  for (std::size_t index = 0; index < problem.stages.size(); ++index) {
    const Stage& stage = problem.stages[index];
    const std::unique_ptr<Stepper> stepper = solver->begin_stage(index);
    stepper->stop_at(stage.end());
    while (!stepper->finished()) stepper->advance(std::max(stage.steps, Index{1}));
    const Clock clock = stage.clock_at(stepper->position());
    DerivedFields derivatives(domain, problem, index, stage.operators_in_outputs);
    State state = derivatives.of(stepper->state(), clock);
    outcome.state = whole_state(problem, domain, state);
    outcome.row = UserDiagnostics(domain, stage, derivatives.variables(),
                                  derivatives.extended(stepper->interpolation()))
                      .measure(state, clock);
    state.derived.clear();
    outcome.row.merge(stepper->diagnose(std::move(state)));
  }
  return outcome;
}

void expect_as_on_the_cpu(const Problem& problem, Backend& backend, double tolerance) {
  const Outcome expected = run_problem(problem, *cpu::make_backend(FftChoice::kAuto));
  const Outcome actual = run_problem(problem, backend);
  EXPECT_LT(relative_error(actual.state, expected.state), tolerance);
  for (const auto& [column, value] : expected.row) {
    EXPECT_NEAR(actual.row.at(column), value, tolerance * (1 + std::fabs(value))) << column;
  }
}

}  // namespace quench::test

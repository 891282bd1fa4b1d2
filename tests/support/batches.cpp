#include "tests/support/batches.hpp"

#include <gmock/gmock.h>

#include "solvers/observe/view_reducer.hpp"
#include "tests/support/run.hpp"

namespace quench::test {

namespace {

// The values of a source, by member.
ByMember<std::vector<double>> fetched(Domain& domain, const ArraySource& source) {
  ByMember<std::vector<double>> all(domain.members());
  for (const Block& piece : source.pieces) {
    source.fetch(piece, domain.exchanger().staging().data());
    const auto* next = reinterpret_cast<const double*>(domain.exchanger().staging().data());
    const Index count = piece.points() * (source.type.complex ? 2 : 1);
    for (std::vector<double>& own : all) {
      own.insert(own.end(), next, next + count);
      next += count;
    }
  }
  return all;
}

void record_views(app::Simulation& simulation, std::span<Record> records) {
  app::StageMonitor& monitor = simulation.monitor();
  Domain& domain = simulation.domain();
  for (const OutputView& view : simulation.stage().observables.views) {
    ViewReducer reducer(domain, simulation.stage(), view, monitor.variables(),
                        monitor.interpolation(), Precision::kDouble);
    EXPECT_TRUE(reducer.reduce(monitor.state(), monitor.clock()));
    for (const ArraySource& source :
         reducer.sources(monitor.clock(), std::ssize(domain.exchanger().staging()))) {
      for (std::size_t member = 0; const std::vector<double>& own : fetched(domain, source))
        std::ranges::copy(own, std::back_inserter(records[member++].views));
    }
  }
}

Values part_of(const Values& all, Index member, Index members) {
  const Index size = std::ssize(all) / members;
  return {all.begin() + member * size, all.begin() + (member + 1) * size};
}

// The array that `values` hold for a grid of so many points: x fastest, and one member after
// another. The values must outlive it.
ArrayFile array_in_memory(std::span<const std::complex<double>> values, const Index3& points) {
  const Index size = Block{.count = points}.points();
  const auto read = [=](const Block& block, std::complex<double>* to) {
    for (Index member = 0; member < std::ssize(values) / size; ++member) {
      for (Index row = 0; row < block.count[1] * block.count[2]; ++row) {
        const Index y = block.first[1] + row % block.count[1];
        const Index z = block.first[2] + row / block.count[1];
        const Index first = member * size + block.first[0] + points[0] * (y + points[1] * z);
        to = std::ranges::copy(values.subspan(first, block.count[0]), to).out;
      }
    }
  };
  return {"memory", [read]() -> ArrayFile::Reader { return read; }, std::ssize(values) > size};
}

}  // namespace

ByMember<Values> states_of(app::Simulation& simulation) {
  const Index members = simulation.problem().members;
  ByMember<Values> states(members);
  for (const NamedFormula& field : simulation.problem().state_fields()) {
    const Values all = simulation.field(field.name);
    for (Index member = 0; member < members; ++member)
      std::ranges::copy(part_of(all, member, members), std::back_inserter(states[member]));
  }
  return states;
}

// Each stage has a simulation of its own, as in an ensemble's job.
ByMember<Record> run_recording(const Problem& problem, Backend& backend) {
  ByMember<Record> records(problem.members);
  ByMember<DiagnosticsRow> rows;
  std::map<std::string, Values> fields;
  const SavedState ended{"the last stage", {}, [&](const std::string& name) {
                           return array_in_memory(fields.at(name), problem.grid().points);
                         }};
  for (std::size_t index = 0; index < problem.stages.size(); ++index) {
    app::Simulation simulation(problem, backend, Communicator::self(), kSmallChunks, index);
    index == 0 ? simulation.start() : simulation.take_over(ended, rows);
    simulation.begin_stage();
    const Stage& stage = simulation.stage();
    ByMember<Numbers> memories(problem.members);
    simulation.stepper().plan_steps();
    for (const double position : {0.0, middle_of(stage), stage.end()}) {
      simulation.advance_to(position);
      rows = simulation.monitor().measure_members();
      const auto findings = simulation.stepper().inspect_members(memories);
      for (Index member = 0; member < problem.members; ++member) {
        records[member].rows.push_back(rows[member]);
        std::ranges::copy(findings[member], std::back_inserter(records[member].findings));
      }
    }
    EXPECT_EQ(simulation.stepper().step(), stage.steps()) << "the steps were divided";
    record_views(simulation, records);
    for (const NamedFormula& field : problem.state_fields())
      fields[field.name] = simulation.field(field.name);
    for (std::size_t member = 0; const Values& state : states_of(simulation))
      records[member++].state = state;
  }
  return records;
}

void expect_alike(const Record& actual, const Record& expected, double tolerance) {
  EXPECT_LT(relative_error(actual.state, expected.state), tolerance);
  EXPECT_THAT(actual.views,
              testing::Pointwise(testing::DoubleNear(10 * tolerance), expected.views));
  for (std::size_t i = 0; i < expected.rows.size(); ++i) {
    ASSERT_EQ(actual.rows[i].size(), expected.rows[i].size());
    for (const auto& [column, value] : expected.rows[i])
      EXPECT_NEAR(actual.rows[i].at(column), value, tolerance * (1 + std::fabs(value))) << column;
  }
  ASSERT_EQ(actual.findings.size(), expected.findings.size());
  for (std::size_t i = 0; const auto& [check, value, diagnosis] : expected.findings) {
    EXPECT_EQ(actual.findings[i].check, check) << diagnosis;
    EXPECT_NEAR(actual.findings[i++].value, value, 10 * tolerance * (1 + value)) << diagnosis;
  }
}

Checkpoint::Checkpoint(app::Simulation& simulation)
    : points(simulation.domain().grid().points),
      start{simulation.stepper().step(),
            simulation.stage().clock_at(simulation.stepper().position()).stage_time} {
  const RestartState state = simulation.stepper().restart_state();
  Domain& domain = simulation.domain();
  numbers = for_members(domain.members(), [&](Index member) { return state.values(member); });
  RestartStateReader(domain, {}).read(state, [&](std::span<const ArraySource> sources) {
    for (const ArraySource& source : sources) {
      const Index parts = source.type.complex ? 2 : 1;
      for (const std::vector<double>& own : fetched(domain, source)) {
        Values& values = arrays[source.name].emplace_back();
        for (Index i = 0; i < std::ssize(own); i += parts)
          values.emplace_back(own[i], parts == 2 ? own[i + 1] : 0);
      }
    }
  });
}

ByMember<Values> Checkpoint::resumed(const io::Deck& deck, const std::vector<Index>& members,
                                     Backend& backend) const {
  std::map<std::string, Values> joined;
  SavedState saved{"a checkpoint", {}, [&](const std::string& name) {
                     return array_in_memory(joined.at(name), points);
                   }};
  for (const Index member : members) {
    saved.of_members.push_back(numbers[member]);
    for (const auto& [name, all] : arrays)
      std::ranges::copy(all[member], std::back_inserter(joined[name]));
  }
  const auto problem = deck.problem_of(members);
  app::Simulation simulation(*problem, backend, Communicator::self(), kSmallChunks);
  simulation.resume(saved, start, false, {}, false);
  simulation.advance_to(simulation.stage().end());
  return states_of(simulation);
}

}  // namespace quench::test

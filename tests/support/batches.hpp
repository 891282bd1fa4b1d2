// Records what a batch gives each of its members, and resumes batches from the host's memory.
#pragma once

#include <cmath>

#include "app/driver/simulation.hpp"
#include "io/deck/deck.hpp"
#include "tests/support/arrays.hpp"

namespace quench::test {

inline double middle_of(const Stage& stage) { return std::floor(stage.end() / 2); }

// A staging memory so small that every field needs several pieces.
constexpr TransportOptions kSmallChunks{.chunk_bytes = 1024};

// What a member has given at the start, the middle and the end of each stage.
struct Record {
  Values state;
  std::vector<double> views;
  std::vector<DiagnosticsRow> rows;
  std::vector<Finding> findings;
};

ByMember<Record> run_recording(const Problem& problem, Backend& backend);
void expect_alike(const Record& actual, const Record& expected, double tolerance);

// Each member's fields, one after another.
ByMember<Values> states_of(app::Simulation& simulation);

// A stepper's restart state in the host's memory.
struct Checkpoint {
  explicit Checkpoint(app::Simulation& simulation);

  // The states of some of the members at the end of the first stage.
  [[nodiscard]] ByMember<Values> resumed(const io::Deck& deck, const std::vector<Index>& members,
                                         Backend& backend) const;

  Index3 points;
  StartPoint start;
  ByMember<Numbers> numbers;
  std::map<std::string, ByMember<Values>> arrays;
};

}  // namespace quench::test

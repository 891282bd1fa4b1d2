// Moves fields between the device and the host in pieces of a few megabytes, so that output and
// input need no memory to speak of.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "solvers/problem.hpp"

namespace quench {

// This rank's part of an array that is about to be written.
struct ArraySource {
  std::string name;
  ArrayType type;
  std::vector<Block> pieces;
  // A piece's values, x fastest, in host memory that stays valid until the next call.
  std::function<const void*(const Block& piece)> fetch;
};

// Evaluates formulas of the state at every `stride`-th point.
class Sampler {
 public:
  Sampler(Domain& domain, std::span<const NamedFormula> fields, Variables variables,
          Precision precision, Index stride);

  // Collective. The sources refer to `state` and to this sampler.
  std::vector<ArraySource> sample(const State& state, const Clock& clock);

 private:
  struct Sampled {
    std::string name;
    ArrayType type;
    std::unique_ptr<Operation> map;
  };

  Domain& domain_;
  std::vector<Block> pieces_;
  std::vector<Sampled> fields_;
};

// Collective.
void read_field(Domain& domain, const ArrayFile& file, Field& field);

}  // namespace quench

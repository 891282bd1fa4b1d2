// Moves fields between the device and the host in chunks of a few megabytes, so that output and
// input need no memory to speak of.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "solvers/exec/grid_kernel.hpp"
#include "solvers/stage/output_kernel.hpp"
#include "solvers/stage/restart_state.hpp"
#include "solvers/stage/state.hpp"

namespace quench {

// This rank's part of an array that is about to be written.
struct ArraySource {
  std::string name;
  ArrayType type;
  std::vector<Block> pieces;
  // Writes the values of any box of these points, x fastest, to memory from Backend::allocate_host.
  // A batch writes the box for one member after another. The values of one of `pieces` fit the
  // exchanger's staging memory.
  std::function<void(const Block& piece, std::byte* host)> fetch;
};

// Evaluates formulas of the state at every `stride`-th point.
class Sampler {
 public:
  Sampler(Domain& domain, std::span<const NamedFormula> fields, Variables variables,
          Precision precision, Index stride);

  // Collective. The sources refer to `state` and to this sampler.
  std::vector<ArraySource> sample(const State& state, const Clock& clock);

  // Collective. Like sample(), but a field beyond the range of single precision comes in double.
  std::vector<ArraySource> sample_in_range(const State& state, const Clock& clock);
  // The number of chunks in all of this rank's sources.
  [[nodiscard]] Index pieces() const;

 private:
  struct Sampled {
    std::string name;
    OutputKernel kernel;
  };

  Domain& domain_;
  Block sampled_;  // this rank's points
  std::vector<Sampled> fields_;
};

// Hands out the fields of a restart state, exactly and in the deck's units. Every method is
// collective, and changes nothing.
class RestartStateReader {
 public:
  // The kernels for fields of the types among `expected` are compiled now, and not at a checkpoint.
  RestartStateReader(Domain& domain, FieldCount expected);

  bool is_finite(const RestartState& state);
  void read(const RestartState& state,
            const std::function<void(std::span<const ArraySource>)>& use);

 private:
  struct Kernels {
    GridKernel count_non_finite;
    std::unique_ptr<Operation> copy;
  };
  Kernels& kernels_for(bool complex);

  Domain& domain_;
  std::map<bool, Kernels> kernels_;
};

// Collective. Sets a field from a stored array.
void read_field(Domain& domain, const ArrayFile& file, Field& field);

}  // namespace quench

// Kernels as solvers describe them: the operations of kernels/operations.hpp, with named arguments
// and named results. Their formulas may use coordinates.
#pragma once

#include <string>
#include <vector>

#include "kernels/operations.hpp"
#include "solvers/base/clock.hpp"

namespace quench {

class CoefficientCache;

struct Assignment {
  ArrayArg target;
  Value value;
};

// The name of a reduction's result.
using ResultName = ArgName;

struct NamedReduction {
  ResultName name;
  ReduceOp op;
  Expr term;
};
using Reductions = std::vector<NamedReduction>;

inline NamedReduction sum_of(ResultName name, Expr term) {
  return {name, ReduceOp::kSum, std::move(term)};
}
inline NamedReduction min_of(ResultName name, Expr term) {
  return {name, ReduceOp::kMin, std::move(term)};
}
inline NamedReduction max_of(ResultName name, Expr term) {
  return {name, ReduceOp::kMax, std::move(term)};
}

// The reductions over only the points where `mask` is not 0.
inline Reductions within(const Expr& mask, Reductions reductions) {
  for (auto& [name, op, term] : reductions) term = select(mask, term, identity(op));
  return reductions;
}

// A map with reductions. A kernel without outputs may have any number of reductions.
struct KernelSpec {
  std::string name;  // an identifier, which profilers show
  std::vector<Assignment> outputs{};
  Reductions reductions{};
  Precision arithmetic = Precision::kDouble;
  // Where cached coefficients lie. It must be filled before the first run, and outlive the kernel.
  const CoefficientCache* cache = nullptr;
  bool is_shared = false;  // whether it runs once for a whole batch, and not for each member
};

// A stencil. The members mean what those of StencilSpec do.
struct StencilKernelSpec {
  KernelSpec map;
  std::vector<Expr> temporaries{};
  int affordable_cost = StencilSpec().affordable_cost;
  Index points = 0;
  Index3 grid{};
  Index3 between_walls{};

  // Adds a temporary, and gives the formula that reads it.
  Expr add_temporary(const Expr& value) {
    temporaries.push_back(value);
    return Expr::temporary(static_cast<int>(temporaries.size()) - 1);
  }
};

// A sweep, as a SpectralPipeline builds it.
struct SweepKernelSpec {
  SweepSpec sweep;
  std::vector<ArrayArg> targets{};    // the slots of the sweep's stores count these
  std::vector<ResultName> results{};  // one for each reduction, in order
  const CoefficientCache* cache = nullptr;
  bool on_padded_slabs = false;  // whether it takes halos in place of a transpose
};

}  // namespace quench

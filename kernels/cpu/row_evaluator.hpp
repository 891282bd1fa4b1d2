// Evaluates formulas a row at a time. Each instruction runs as seldom as it can: once a launch if
// it is uniform, once for all rows if it varies only along them, and on one number if it is
// constant along a row.
#pragma once

#include <array>
#include <vector>

#include "kernels/cpu/aligned.hpp"
#include "kernels/cpu/rows.hpp"
#include "kernels/formula/program.hpp"

namespace quench::cpu {

// The plan, which all threads share.
class RowProgram {
 public:
  RowProgram(std::span<const formula::Expr> roots, std::vector<ArrayType> arrays, int axis);

  // Call once a launch, before any evaluator starts.
  void set_scalars(std::span<const double> scalars) { uniform_values_.update(scalars); }

 private:
  friend class RowEvaluator;

  enum Phase : std::uint8_t { kUniform, kAlong, kAcross, kEveryPoint, kPhases };

  [[nodiscard]] Phase phase_of(int instruction) const;
  void assign_registers();

  formula::Program program_;
  formula::UniformValues uniform_values_;
  std::vector<ArrayType> arrays_;
  int axis_;
  std::array<std::vector<int>, kPhases> phases_;
  std::vector<bool> needed_as_row_;
  std::vector<Index> offsets_;  // of each instruction's result in an evaluator's registers
  Index register_count_ = 0;
};

// One thread's registers.
class RowEvaluator {
 public:
  RowEvaluator(const RowProgram& program, const Launch& launch);

  // Evaluates `n` points from the local point `start`. `carried` holds a sweep's values there.
  void evaluate(const Index3& start, Index n, const Complex* carried = nullptr);

  [[nodiscard]] const double* result(std::size_t root) const {
    return registers_.get() + program_->offsets_[program_->program_.results[root]];
  }

 private:
  // An instruction with its addresses worked out.
  struct Call {
    RowFunction function;
    double* out;
    std::array<const double*, 3> operands;
    const formula::Instruction* instruction;
    bool needed_as_row;
  };

  double* row(int instruction) { return registers_.get() + program_->offsets_[instruction]; }
  void fill_leaf(const Call& call, const Index3& start, Index n, const Complex* carried) const;

  const RowProgram* program_;
  const Launch* launch_;
  AlignedArray<double> registers_;
  std::array<std::vector<Call>, RowProgram::kPhases> calls_;
  Index last_start_ = -1;  // these two say which row the kAlong results are for
  Index last_length_ = 0;
};

}  // namespace quench::cpu

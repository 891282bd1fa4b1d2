// The CPU's interpreter of formulas, which works on a row of points at a time. Each instruction
// runs as seldom as it can: once a launch if it is uniform, once for all rows if it varies only
// along them, once a member if that is all that it depends on, and on one number if it is constant
// along a row. The rare side of a where() runs only on the intervals that need it.
#pragma once

#include <array>
#include <vector>

#include "kernels/cpu/aligned.hpp"
#include "kernels/cpu/fused_sums.hpp"

namespace quench::cpu {

// The order of the instructions and their registers, which all threads share.
class RowProgram {
 public:
  RowProgram(std::span<const Expr> roots, std::vector<ArrayType> arrays, int axis, Index members);

  // Call this once a launch, before any evaluator starts.
  void set_scalars(std::span<const double> scalars) { uniform_values_.update(scalars); }

 private:
  friend class RowEvaluator;

  // The two phases of a member are kAlong for what may differ between several members.
  enum Phase : std::uint8_t {
    kUniform,
    kAlong,
    kOfMember,
    kAlongMember,
    kAcross,
    kEveryPoint,
    kPhases
  };

  [[nodiscard]] Phase phase_of(int instruction) const;
  [[nodiscard]] std::vector<int> rows_read_by(int instruction) const;
  void assign_registers();

  formula::Program program_;
  formula::UniformValues uniform_values_;
  std::vector<ArrayType> arrays_;
  int axis_;
  bool has_members_;
  std::map<int, FusedSum> fused_sums_;
  std::array<std::vector<int>, kPhases> phases_;
  std::vector<bool> needed_as_row_;
  std::vector<bool> needs_register_;  // marks the loads that must not be read in place
  std::vector<Index> offsets_;        // each instruction's place in an evaluator's registers
  Index register_count_ = 0;
};

// Runs a RowProgram on one thread, in registers of its own.
class RowEvaluator {
 public:
  using Carried = std::span<const std::array<double*, 2>>;  // each value's real and imaginary row

  // The arrays of `launch` may move between evaluations, but must keep their strides.
  RowEvaluator(const RowProgram& program, const Launch& launch);

  // Chooses the member of the evaluations that follow.
  void set_member(Index member) { member_ = member; }
  [[nodiscard]] Index member() const { return member_; }
  // Whether what is the same for all rows of a member is also the same for all members.
  [[nodiscard]] bool members_agree() const { return members_agree_; }

  // Evaluates `n` points from the local point `start`. `carried` holds a sweep's values there.
  void evaluate(const Index3& start, Index n, Carried carried = {});

  // Makes the next evaluation write its first result straight to `place`, if it can. result() tells
  // whether it did.
  void set_destination(double* place);

  [[nodiscard]] const double* result(std::size_t root) const {
    return rows_[program_->program_.results[root]];
  }

 private:
  struct Call {
    RowFunction function;  // null unless the instruction is plain arithmetic
    double* out;
    std::array<int, 3> operands;
    int guard;
    int instruction;
    const FusedSum* fused_sum;
  };
  // A load that is read from its array, without a copy to a register.
  struct InPlace {
    int instruction;
    const View* view;
    Index offset_bytes;
  };
  struct Interval {
    Index begin;
    Index end;
  };

  void execute(const Call& call, const Index3& start, Interval part, Carried carried);
  void execute_special(const Call& call, const Index3& start, Interval part, Carried carried);
  void execute_once_and_fill(RowProgram::Phase phase, const Index3& start, Index n);
  [[nodiscard]] bool differs_by_member(int instruction) const;
  [[nodiscard]] bool reads_in_place(int instruction) const;
  void execute_fused_sum(const Call& call, Index n);
  void load(const Call& call, const Index3& start, Index n);
  void find_intervals(int guard, Index n);

  const RowProgram* program_;
  const Launch* launch_;
  AlignedArray<double> registers_;
  std::vector<const double*> rows_;  // each instruction's values: a register, or the array itself
  std::array<std::vector<Call>, RowProgram::kPhases> calls_;
  std::vector<InPlace> in_place_;
  std::vector<int> carried_in_place_;
  std::vector<Interval> intervals_;  // the parts of the row where the latest guard holds
  // The start and the length of the row for which the kAlong results were computed.
  Index last_start_ = -1;
  Index last_length_ = 0;
  Index member_ = 0;
  Index last_member_ = 0;  // the one for which the phases of a member were computed
  bool members_agree_ = true;
};

}  // namespace quench::cpu

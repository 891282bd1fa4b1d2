#include "kernels/cpu/row_evaluator.hpp"

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <utility>

namespace quench::cpu {

using formula::Op;

namespace {

// A little more than a row, so that neighbouring registers do not share cache sets.
constexpr Index kRowPitch = kRowLength + 8;

}  // namespace

RowProgram::RowProgram(std::span<const formula::Expr> roots, std::vector<ArrayType> arrays,
                       int axis)
    : program_(roots),
      uniform_values_(program_),
      arrays_(std::move(arrays)),
      axis_(axis),
      needed_as_row_(program_.instructions.size()),
      offsets_(program_.instructions.size()) {
  for (int i = 0; i < std::ssize(program_.instructions); ++i) {
    const Phase phase = phase_of(i);
    phases_[phase].push_back(i);
    if (phase != kAlong && phase != kEveryPoint) continue;
    needed_as_row_[i] = true;
    for (const int argument : program_.instructions[i].arguments()) needed_as_row_[argument] = true;
  }
  for (const int result : program_.results) needed_as_row_[result] = true;
  assign_registers();
}

RowProgram::Phase RowProgram::phase_of(int instruction) const {
  const formula::Uses uses = program_.instructions[instruction].uses;
  if (uses.uniform()) return kUniform;
  if (!(uses.axes & axis_bit(axis_))) return kAcross;
  return uses.axes == axis_bit(axis_) ? kAlong : kEveryPoint;
}

// A row that only its own phase reads is recycled after its last use.
void RowProgram::assign_registers() {
  constexpr int kForever = std::numeric_limits<int>::max();
  std::vector<int> last_use(program_.instructions.size());
  for (int i = 0; i < std::ssize(program_.instructions); ++i) {
    for (const int argument : program_.instructions[i].arguments()) {
      const bool same_phase = phase_of(argument) == phase_of(i);
      last_use[argument] = std::max(last_use[argument], same_phase ? i : kForever);
    }
  }
  for (const int result : program_.results) last_use[result] = kForever;

  std::vector<int> single_numbers;
  for (const std::vector<int>& phase : phases_) {
    std::vector<Index> free_rows;
    for (const int i : phase) {
      if (!needed_as_row_[i]) {
        single_numbers.push_back(i);
        continue;
      }
      if (free_rows.empty())
        free_rows.push_back(std::exchange(register_count_, register_count_ + kRowPitch));
      offsets_[i] = free_rows.back();
      free_rows.pop_back();
      for (const int argument : program_.instructions[i].arguments()) {
        if (last_use[argument] != i || !needed_as_row_[argument]) continue;
        free_rows.push_back(offsets_[argument]);
        last_use[argument] = kForever;  // it may stand twice among the arguments
      }
    }
  }
  for (const int i : single_numbers) offsets_[i] = register_count_++;
}

RowEvaluator::RowEvaluator(const RowProgram& program, const Launch& launch)
    : program_(&program),
      launch_(&launch),
      registers_(make_aligned<double>(program.register_count_)) {
  const Index longest = std::min(kRowLength, launch.block.count[program.axis_]);
  for (const int i : program.phases_[RowProgram::kUniform]) {
    fill_row(row(i), program.uniform_values_[i], 0, program.needed_as_row_[i] ? longest : 1);
  }
  for (const auto phase : {RowProgram::kAlong, RowProgram::kAcross, RowProgram::kEveryPoint}) {
    for (const int i : program.phases_[phase]) {
      const formula::Instruction& instruction = program.program_.instructions[i];
      const auto [a, b, c] = instruction.operands;
      calls_[phase].push_back({row_function(instruction.op),
                               row(i),
                               {row(a), row(b), row(c)},
                               &instruction,
                               program.needed_as_row_[i]});
    }
  }
}

void RowEvaluator::evaluate(const Index3& start, Index n, const Complex* carried) {
  const auto execute = [&](const Call& call, Index count) {
    if (call.function != nullptr) {
      call.function(call.out, call.operands[0], call.operands[1], call.operands[2], count);
    } else {
      fill_leaf(call, start, count, carried);
    }
  };
  if (start[program_->axis_] != last_start_ || n != last_length_) {
    last_start_ = start[program_->axis_];
    last_length_ = n;
    for (const Call& call : calls_[RowProgram::kAlong]) execute(call, n);
  }
  for (const Call& call : calls_[RowProgram::kAcross]) {
    execute(call, 1);
    if (call.needed_as_row) fill_row(call.out, *call.out, 0, n);
  }
  for (const Call& call : calls_[RowProgram::kEveryPoint]) execute(call, n);
}

void RowEvaluator::fill_leaf(const Call& call, const Index3& start, Index n,
                             const Complex* carried) const {
  const formula::Leaf& leaf = call.instruction->leaf;
  const Block& block = launch_->block;
  const int axis = program_->axis_;
  const auto global = [&](std::size_t a) { return block.first[a] + block.step[a] * start[a]; };
  double* const out = call.out;
  switch (call.instruction->op) {
    case Op::kIndex:
      fill_row(out, static_cast<double>(global(leaf.id)), static_cast<double>(block.step[leaf.id]),
               n);
      break;
    case Op::kDraw: {
      Index3 point{global(0), global(1), global(2)};
      for (Index i = 0; i < n; ++i, point[axis] += block.step[axis]) {
        out[i] = point_math::uniform_draw(leaf.id, point[0], point[1], point[2]);
      }
      break;
    }
    case Op::kLoad: {
      const View& view = launch_->arrays[leaf.id];
      load_row(out, {view.at(start), view.stride[axis], program_->arrays_[leaf.id]}, leaf.part, n);
      break;
    }
    case Op::kCarried: load_part(out, carried, leaf.part, n); break;
    default: throw std::logic_error("a formula still has coordinates or variables");
  }
}

}  // namespace quench::cpu

#include "kernels/cpu/row_evaluator.hpp"

#include <algorithm>
#include <limits>
#include <stdexcept>
#include <utility>

namespace quench::cpu {

namespace {

// Registers lie a little more than a row apart, so that neighbours do not share cache sets.
constexpr Index kRowPitch = kRowLength + 8;

}  // namespace

RowProgram::RowProgram(std::span<const Expr> roots, std::vector<ArrayType> arrays, int axis,
                       Index members)
    : program_(roots),
      uniform_values_(program_),
      arrays_(std::move(arrays)),
      axis_(axis),
      has_members_(members > 1),
      needed_as_row_(program_.instructions.size()),
      needs_register_(program_.instructions.size()),
      offsets_(program_.instructions.size()) {
  fused_sums_ = find_fused_sums(program_, [this](int i) {
    return phase_of(i) == kEveryPoint &&
           program_.instructions[i].guard == formula::Instruction::kUnguarded;
  });
  std::vector<bool> absorbed(program_.instructions.size());
  for (const auto& [last, fused_sum] : fused_sums_) {
    for (const int i : fused_sum.absorbed) absorbed[i] = true;
  }
  for (int i = 0; i < std::ssize(program_.instructions); ++i) {
    if (absorbed[i]) continue;
    const Phase phase = phase_of(i);
    phases_[phase].push_back(i);
    if (phase != kAlong && phase != kAlongMember && phase != kEveryPoint) continue;
    needed_as_row_[i] = true;
    for (const int argument : rows_read_by(i)) needed_as_row_[argument] = true;
  }
  // A result gets a register even if it is a plain load, because storing another result may
  // overwrite the array that it came from.
  for (const int result : program_.results) needed_as_row_[result] = needs_register_[result] = true;
  assign_registers();
}

RowProgram::Phase RowProgram::phase_of(int instruction) const {
  const formula::Uses uses = program_.instructions[instruction].uses;
  if (uses.uniform()) return kUniform;
  if (uses.axes & ~axis_bit(axis_)) return uses.axes & axis_bit(axis_) ? kEveryPoint : kAcross;
  // A device scalar has no axis. It belongs to an early phase, so that the others can read it.
  if (!has_members_ || !(uses.members || uses.data)) return kAlong;
  return uses.axes == 0 ? kOfMember : kAlongMember;
}

std::vector<int> RowProgram::rows_read_by(int instruction) const {
  if (const auto fused_sum = fused_sums_.find(instruction); fused_sum != fused_sums_.end())
    return fused_sum->second.rows();
  const std::span<const int> arguments = program_.instructions[instruction].arguments();
  return {arguments.begin(), arguments.end()};
}

// Gives each instruction a place in the registers. A row that only its own phase reads is reused
// after its last reader.
void RowProgram::assign_registers() {
  constexpr int kForever = std::numeric_limits<int>::max();
  std::vector<int> last_use(program_.instructions.size());
  for (int i = 0; i < std::ssize(program_.instructions); ++i) {
    for (const int argument : rows_read_by(i)) {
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
      for (const int argument : rows_read_by(i)) {
        if (last_use[argument] != i || !needed_as_row_[argument]) continue;
        free_rows.push_back(offsets_[argument]);
        last_use[argument] = kForever;  // an argument may occur twice
      }
    }
  }
  for (const int i : single_numbers) offsets_[i] = register_count_++;
}

RowEvaluator::RowEvaluator(const RowProgram& program, const Launch& launch)
    : program_(&program),
      launch_(&launch),
      registers_(make_aligned<double>(program.register_count_)),
      rows_(program.offsets_.size()) {
  const Index longest = std::min(kRowLength, launch.block.count[program.axis_]);
  for (int phase = 0; phase < RowProgram::kPhases; ++phase) {
    calls_[phase].reserve(program.phases_[phase].size());
    for (const int i : program.phases_[phase]) {
      const formula::Instruction& instruction = program.program_.instructions[i];
      double* const row = registers_.get() + program.offsets_[i];
      rows_[i] = row;
      if (phase == RowProgram::kOfMember || phase == RowProgram::kAlongMember)
        members_agree_ &= !differs_by_member(i);
      if (phase == RowProgram::kUniform) {
        fill_row(row, program.uniform_values_[i], 0, program.needed_as_row_[i] ? longest : 1);
      } else if (instruction.op == Op::kCarried && !program.needs_register_[i]) {
        carried_in_place_.push_back(i);
      } else if (phase == RowProgram::kEveryPoint && reads_in_place(i)) {
        const auto [dx, dy, dz] = instruction.leaf.offset;
        const View& view = launch.arrays[instruction.leaf.id];
        const Index elements = dx * view.stride[0] + dy * view.stride[1] + dz * view.stride[2];
        in_place_.push_back({i, &view, elements * view.element_bytes});
      } else {
        const auto fused_sum = program.fused_sums_.find(i);
        calls_[phase].push_back(
            {row_function(instruction.op), row, instruction.operands, instruction.guard, i,
             fused_sum == program.fused_sums_.end() ? nullptr : &fused_sum->second});
      }
    }
  }
}

// Only the last call may write straight to the array, because earlier calls may still read it.
void RowEvaluator::set_destination(double* place) {
  std::vector<Call>& calls = calls_[RowProgram::kEveryPoint];
  if (calls.empty() || calls.back().instruction != program_->program_.results.front()) return;
  if (calls.back().function != nullptr) rows_[calls.back().instruction] = calls.back().out = place;
}

void RowEvaluator::execute_fused_sum(const Call& call, Index n) {
  const FusedSum& fused_sum = *call.fused_sum;
  RowSum rows{
      rows_[fused_sum.first], fused_sum.terms.size(), fused_sum.scaling.has_value(), {}, {}};
  for (std::size_t k = 0; k < rows.terms + (rows.scales ? 1 : 0); ++k) {
    const FusedSum::Term& term = k < rows.terms ? fused_sum.terms[k] : *fused_sum.scaling;
    rows.rows[k] = rows_[term.row];
    rows.factors[k] = term.factor ? program_->uniform_values_[*term.factor] : term.sign;
  }
  sum_rows(call.out, rows, n);
}

bool RowEvaluator::differs_by_member(int instruction) const {
  const formula::Instruction& self = program_->program_.instructions[instruction];
  return self.uses.members ||
         (self.op == Op::kLoad && launch_->arrays[self.leaf.id].member_stride != 0);
}

bool RowEvaluator::reads_in_place(int instruction) const {
  const formula::Instruction& load = program_->program_.instructions[instruction];
  if (load.op != Op::kLoad || program_->needs_register_[instruction]) return false;
  const ArrayType& type = program_->arrays_[load.leaf.id];
  return !type.complex && type.precision == Precision::kDouble &&
         (type.finer | type.coarser) == 0 &&
         launch_->arrays[load.leaf.id].stride[program_->axis_] == 1;
}

inline void RowEvaluator::execute(const Call& call, const Index3& start, Interval part,
                                  Carried carried) {
  if (call.function == nullptr) {
    execute_special(call, start, part, carried);
    return;
  }
  const auto [a, b, c] = call.operands;
  const Index i = part.begin;
  call.function(call.out + i, rows_[a] + i, rows_[b] + i, rows_[c] + i, part.end - i);
}

// Runs a phase whose values are constant along a row.
inline void RowEvaluator::execute_once_and_fill(RowProgram::Phase phase, const Index3& start,
                                                Index n) {
  for (const Call& call : calls_[phase]) {
    execute(call, start, {0, 1}, {});
    if (program_->needed_as_row_[call.instruction]) fill_row(call.out, *call.out, 0, n);
  }
}

void RowEvaluator::evaluate(const Index3& start, Index n, Carried carried) {
  const bool has_moved = start[program_->axis_] != last_start_ || n != last_length_;
  if (has_moved) {
    last_start_ = start[program_->axis_];
    last_length_ = n;
    for (const Call& call : calls_[RowProgram::kAlong]) execute(call, start, {0, n}, carried);
  }
  if (has_moved || (!members_agree_ && member_ != last_member_)) {
    last_member_ = member_;
    execute_once_and_fill(RowProgram::kOfMember, start, n);
    for (const Call& call : calls_[RowProgram::kAlongMember]) execute(call, start, {0, n}, carried);
  }
  execute_once_and_fill(RowProgram::kAcross, start, n);
  for (const auto& [instruction, view, offset_bytes] : in_place_) {
    rows_[instruction] =
        reinterpret_cast<const double*>(view->of_member(member_).at(start) + offset_bytes);
  }
  for (const int instruction : carried_in_place_) {
    const formula::Leaf& leaf = program_->program_.instructions[instruction].leaf;
    rows_[instruction] = carried[leaf.id][leaf.re_or_im];
  }
  int latest_guard = formula::Instruction::kUnguarded;
  for (const Call& call : calls_[RowProgram::kEveryPoint]) {
    if (call.fused_sum != nullptr) {
      execute_fused_sum(call, n);
      continue;
    }
    if (call.guard == formula::Instruction::kUnguarded) {
      execute(call, start, {0, n}, carried);
      continue;
    }
    if (std::exchange(latest_guard, call.guard) != call.guard) find_intervals(call.guard, n);
    for (const Interval& part : intervals_) execute(call, start, part, carried);
  }
}

void RowEvaluator::find_intervals(int guard, Index n) {
  constexpr Index kWidestBridgedGap = 16;  // this many points cost about as much as a call
  const double* const condition = rows_[guard];
  intervals_.clear();
  for (Index i = 0; i < n; ++i) {
    if (condition[i] == 0) continue;
    if (intervals_.empty() || i - intervals_.back().end > kWidestBridgedGap) {
      intervals_.push_back({i, i});
    }
    intervals_.back().end = i + 1;
  }
}

void RowEvaluator::load(const Call& call, const Index3& start, Index n) {
  const formula::Leaf& leaf = program_->program_.instructions[call.instruction].leaf;
  const View& view = launch_->arrays[leaf.id];
  const ArrayType& type = program_->arrays_[leaf.id];
  const int axis = program_->axis_;
  Index3 element = start;
  for (int a = 0; a < kAxes; ++a) {
    if (type.finer & axis_bit(a)) element[a] *= 2;
    if (type.coarser & axis_bit(a)) element[a] /= 2;
    element[a] += leaf.offset[a];
  }
  const ArrayRow row{view.of_member(member_).at(element),
                     view.stride[axis] * (type.finer & axis_bit(axis) ? 2 : 1), type};
  if (type.coarser & axis_bit(axis)) {
    const Index odd = start[axis] % 2;
    load_row(call.out, row, leaf.re_or_im, (n - 1 + odd) / 2 + 1);
    for (Index i = n - 1; i > 0; --i) call.out[i] = call.out[(i + odd) / 2];
  } else {
    load_row(call.out, row, leaf.re_or_im, n);
  }
}

void RowEvaluator::execute_special(const Call& call, const Index3& start, Interval part,
                                   Carried carried) {
  const formula::Instruction& instruction = program_->program_.instructions[call.instruction];
  const formula::Leaf& leaf = instruction.leaf;
  const Block& block = launch_->block;
  const Index n = part.end;  // leaves have no guard
  const auto each_point = [&](const auto& function) {
    const auto [a, b, c] = call.operands;
    for (Index i = part.begin; i < n; ++i) {
      call.out[i] = function(rows_[a][i], rows_[b][i], rows_[c][i]);
    }
  };
  switch (instruction.op) {
    case Op::kIndex:
    case Op::kEdge:
      fill_row(call.out,
               static_cast<double>(block.first[leaf.id] + block.step[leaf.id] * start[leaf.id]),
               static_cast<double>(block.step[leaf.id]), n);
      if (instruction.op == Op::kIndex) break;
      for (Index i = 0; i < n; ++i) call.out[i] = call.out[i] == leaf.constant ? 1 : 0;
      break;
    case Op::kLookup:
      each_point([&](double i, double j, double k) { return leaf.table->at(i, j, k); });
      break;
    case Op::kMember: fill_row(call.out, static_cast<double>(member_), 0, n); break;
    case Op::kDraw:
      each_point([key = formula::Key::of(leaf).of_member(member_)](double x, double y, double z) {
        return point_math::uniform_draw(key, x, y, z);
      });
      break;
    case Op::kDecode:
      each_point([&](double a, double b, double c) {
        return formula::evaluate(instruction.op, leaf, a, b, c);
      });
      break;
    case Op::kLoad: load(call, start, n); break;
    case Op::kCarried: std::copy_n(carried[leaf.id][leaf.re_or_im], n, call.out); break;
    default: throw std::logic_error("the CPU cannot evaluate this kind of formula");
  }
}

}  // namespace quench::cpu

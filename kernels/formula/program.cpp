#include "kernels/formula/program.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <stdexcept>
#include <tuple>

namespace quench::formula {

namespace {

// Marks the work that serves only the rare side of where()s with one condition.
void find_guards(Program& program) {
  std::vector<bool> claimed(program.instructions.size());
  const auto claim = [&](int used, int guard) {
    Instruction& instruction = program.instructions[used];
    const bool is_work = !instruction.arguments().empty() && !instruction.uses.uniform();
    const bool agrees = !claimed[used] || instruction.guard == guard;
    instruction.guard = is_work && agrees ? guard : Instruction::kUnguarded;
    claimed[used] = true;
  };
  for (const int result : program.results) claim(result, Instruction::kUnguarded);
  for (const Instruction& user : std::views::reverse(program.instructions)) {
    const bool opens = user.op == Op::kWhere && user.guard == Instruction::kUnguarded;
    for (std::size_t i = 0; i < user.arguments().size(); ++i) {
      claim(user.operands[i], opens && i == 1 ? user.operands[0] : user.guard);
    }
  }
}

}  // namespace

Program::Program(std::span<const Expr> roots) {
  using Content = std::tuple<Op, decltype(Leaf{}.key()), std::array<int, 3>>;
  std::map<Content, int> by_content;
  std::unordered_map<const void*, int> by_identity;
  for (const Expr& node : post_order(roots)) {
    if (node.op() >= Op::kCoordinate) {
      throw std::logic_error("a formula reached a back end with a symbol in it");
    }
    Instruction instruction{node.op(), node.leaf(), node.uses(), {}};
    for (std::size_t i = 0; i < node.arguments().size(); ++i) {
      std::ranges::fill(std::span(instruction.operands).subspan(i),
                        by_identity.at(node.arguments()[i].identity()));
    }
    const Content key{node.op(), node.leaf().key(), instruction.operands};
    const auto [entry, is_new] = by_content.try_emplace(key, static_cast<int>(instructions.size()));
    if (is_new) instructions.push_back(instruction);
    by_identity.emplace(node.identity(), entry->second);
  }
  for (const Expr& root : roots) results.push_back(by_identity.at(root.identity()));
  find_guards(*this);
}

int Program::cost() const {
  int sum = 0;
  for (const Instruction& instruction : instructions) {
    if (!instruction.uses.uniform()) sum += info(instruction.op).cost;
  }
  return sum;
}

UniformValues::UniformValues(const Program& program) {
  for (const Instruction& instruction : program.instructions) {
    if (instruction.uses.uniform() && instruction.uses.scalars) {
      varying_.emplace_back(static_cast<int>(values_.size()), instruction);
    }
    values_.push_back(instruction.leaf.constant);
  }
}

void UniformValues::update(std::span<const double> scalars) {
  for (const auto& [position, instruction] : varying_) {
    if (instruction.op == Op::kScalar && instruction.leaf.id >= scalars.size())
      throw std::logic_error("a formula uses a scalar that its launch lacks");
    const auto [a, b, c] = instruction.operands;
    values_[position] =
        instruction.op == Op::kScalar
            ? scalars[instruction.leaf.id]
            : evaluate(instruction.op, instruction.leaf, values_[a], values_[b], values_[c]);
  }
}

}  // namespace quench::formula

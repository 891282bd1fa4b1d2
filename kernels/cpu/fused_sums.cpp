#include "kernels/cpu/fused_sums.hpp"

#include <algorithm>

namespace quench::cpu {

using formula::Instruction;

namespace {

struct Match {
  int sum;
  FusedSum::Term term;
  bool scales = false;
};

// The ways to read an instruction as one more term, or the final scaling, of an earlier sum.
std::vector<Match> matches_of(const formula::Program& program, const Instruction& instruction) {
  const auto [a, b, c] = instruction.operands;
  if (instruction.op == Op::kAdd) return {{a, {b, {}}}, {b, {a, {}}}};
  if (instruction.op == Op::kSubtract) return {{a, {b, {}, -1}}};
  if (instruction.op != Op::kFma || !program.instructions[a].uses.uniform()) return {};
  return {{c, {b, a}}, {b, {c, a}, true}};
}

}  // namespace

std::vector<int> FusedSum::rows() const {
  std::vector<int> all{first};
  for (const Term& term : terms) all.push_back(term.row);
  if (scaling) all.push_back(scaling->row);
  return all;
}

std::map<int, FusedSum> find_fused_sums(const formula::Program& program,
                                        const std::function<bool(int)>& eligible) {
  std::vector<int> users(program.instructions.size());
  for (const Instruction& instruction : program.instructions) {
    for (const int argument : instruction.arguments()) ++users[argument];
  }
  for (const int result : program.results) ++users[result];

  std::map<int, FusedSum> fused_sums;
  const auto can_grow = [&](const Match& match) {
    const auto fused = fused_sums.find(match.sum);
    return fused != fused_sums.end() && users[match.sum] == 1 && !fused->second.scaling &&
           (match.scales || fused->second.terms.size() < kMostTerms);
  };
  for (int i = 0; i < std::ssize(program.instructions); ++i) {
    const std::vector<Match> matches = matches_of(program, program.instructions[i]);
    if (matches.empty() || !eligible(i)) continue;
    const auto growth = std::ranges::find_if(matches, can_grow);
    if (growth == matches.end()) {
      fused_sums.emplace(i, FusedSum{matches.front().sum, {matches.front().term}});
      continue;
    }
    FusedSum& fused = fused_sums.emplace(i, fused_sums.extract(growth->sum).mapped()).first->second;
    fused.absorbed.push_back(growth->sum);
    if (growth->scales) {
      fused.scaling = growth->term;
    } else {
      fused.terms.push_back(growth->term);
    }
  }
  std::erase_if(fused_sums, [](const auto& entry) { return entry.second.absorbed.empty(); });
  return fused_sums;
}

}  // namespace quench::cpu

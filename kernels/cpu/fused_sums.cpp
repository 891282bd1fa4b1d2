#include "kernels/cpu/fused_sums.hpp"

#include <algorithm>

namespace quench::cpu {

using formula::Instruction;
using formula::Op;

namespace {

struct Reading {
  int sum;
  FusedSum::Link link;
  bool scales = false;
};

// The ways in which an instruction could go on from a sum.
std::vector<Reading> readings_of(const formula::Program& program, const Instruction& instruction) {
  const auto [a, b, c] = instruction.operands;
  if (instruction.op == Op::kAdd) return {{a, {b, {}}}, {b, {a, {}}}};
  if (instruction.op == Op::kSubtract) return {{a, {b, {}, -1}}};
  if (instruction.op != Op::kFma || !program.instructions[a].uses.uniform()) return {};
  return {{c, {b, a}}, {b, {c, a}, true}};
}

}  // namespace

std::vector<int> FusedSum::rows() const {
  std::vector<int> all{first};
  for (const Link& link : links) all.push_back(link.row);
  if (scaling) all.push_back(scaling->row);
  return all;
}

std::map<int, FusedSum> find_chains(const formula::Program& program,
                                    const std::function<bool(int)>& eligible) {
  std::vector<int> users(program.instructions.size());
  for (const Instruction& instruction : program.instructions) {
    for (const int argument : instruction.arguments()) ++users[argument];
  }
  for (const int result : program.results) ++users[result];

  std::map<int, FusedSum> chains;
  const auto can_grow = [&](const Reading& reading) {
    const auto chain = chains.find(reading.sum);
    return chain != chains.end() && users[reading.sum] == 1 && !chain->second.scaling &&
           (reading.scales || chain->second.links.size() < kMostLinks);
  };
  for (int i = 0; i < std::ssize(program.instructions); ++i) {
    const std::vector<Reading> readings = readings_of(program, program.instructions[i]);
    if (readings.empty() || !eligible(i)) continue;
    const auto growth = std::ranges::find_if(readings, can_grow);
    if (growth == readings.end()) {
      chains.emplace(i, FusedSum{readings.front().sum, {readings.front().link}});
      continue;
    }
    FusedSum& chain = chains.emplace(i, chains.extract(growth->sum).mapped()).first->second;
    chain.absorbed.push_back(growth->sum);
    if (growth->scales) {
      chain.scaling = growth->link;
    } else {
      chain.links.push_back(growth->link);
    }
  }
  std::erase_if(chains, [](const auto& entry) { return entry.second.absorbed.empty(); });
  return chains;
}

}  // namespace quench::cpu

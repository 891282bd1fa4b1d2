// Finds runs of additions that one loop can do, with the same roundings. A stencil then reads all
// its rows at once, and memory is kept busy.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "kernels/cpu/rows.hpp"
#include "kernels/formula/program.hpp"

namespace quench::cpu {

// sum = first; sum += factor row for each term; and last, perhaps, sum = factor sum + row.
// All are instructions, and the factors are uniform.
struct FusedSum {
  struct Term {
    int row;
    std::optional<int> factor;  // otherwise `sign`
    double sign = 1;
  };

  int first;
  std::vector<Term> terms;
  std::optional<Term> scaling{};
  std::vector<int> absorbed{};  // the instructions that it replaces, apart from its last

  [[nodiscard]] std::vector<int> rows() const;
};

// By their last instruction. They hold only instructions that are `eligible`.
std::map<int, FusedSum> find_fused_sums(const formula::Program& program,
                                        const std::function<bool(int)>& eligible);

}  // namespace quench::cpu

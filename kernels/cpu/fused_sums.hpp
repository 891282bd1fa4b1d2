// Finds runs of additions that one loop can do with the same roundings. A stencil then reads all
// its rows at once, which keeps memory busy.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "kernels/cpu/rows.hpp"
#include "kernels/formula/program.hpp"

namespace quench::cpu {

// Stands for: sum = first; sum += factor * row for each term; and, with a scaling, sum = factor *
// sum + row. The integers are instructions, and the factors are uniform.
struct FusedSum {
  struct Term {
    int row;
    std::optional<int> factor;  // if there is none, the factor is `sign`
    double sign = 1;
  };

  int first;
  std::vector<Term> terms;
  std::optional<Term> scaling{};
  std::vector<int> absorbed{};  // the instructions that the sum replaces, except its last

  [[nodiscard]] std::vector<int> rows() const;
};

// The program's fused sums, keyed by their last instruction. A sum holds only instructions that are
// `eligible`.
std::map<int, FusedSum> find_fused_sums(const formula::Program& program,
                                        const std::function<bool(int)>& eligible);

}  // namespace quench::cpu

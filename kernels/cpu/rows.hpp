// Vectorised loops over short rows of doubles: the instruction set of the CPU's formula evaluator.
#pragma once

#include <complex>

#include "kernels/operations.hpp"

namespace quench::cpu {

using Complex = std::complex<double>;

// The length of the longest row: 256 points and a stencil's margins. Short rows keep a formula's
// working set in the first-level cache.
constexpr Index kRowLength = 288;

// The length of the rows into which a line is cut.
constexpr Index row_length_for(Index points) { return even_piece(points, kRowLength); }

constexpr Index kElementsPerCacheLine = 4;

// The distance in elements from one contiguous line to the next. An odd number of whole cache lines
// spreads a column over the cache's sets.
template <class Element>
constexpr Index pitch_for(Index length) {
  constexpr Index kInCacheLine = kElementsPerCacheLine * sizeof(Complex) / sizeof(Element);
  return (ceil_div(length, kInCacheLine) | 1) * kInCacheLine;
}

// Whether the index along a sweep's line counts points or modes.
enum class Space : std::uint8_t { kPoints, kModes };

// A row's place in an array; `stride` counts elements.
struct ArrayRow {
  std::byte* data;
  Index stride;
  ArrayType type;
};

// The loop of one operation. row_function() gives null for an Op that is not in QUENCH_FORMULA_OPS.
using RowFunction = void (*)(double* out, const double* a, const double* b, const double* c,
                             Index n);
RowFunction row_function(Op op);

// A RowSum is a FusedSum with the addresses of its rows and the values of its factors. The scaling
// follows the terms in both arrays.
constexpr std::size_t kMostTerms = 8;
struct RowSum {
  const double* first;
  std::size_t terms;
  bool scales;
  std::array<const double*, kMostTerms + 1> rows;
  std::array<double, kMostTerms + 1> factors;
};
void sum_rows(double* out, const RowSum& fused, Index n);

void fill_row(double* out, double first, double step, Index n);
void load_row(double* out, const ArrayRow& from, int part, Index n);
void store_row(const ArrayRow& to, const double* re, const double* im, Index n);
void multiply_row(Complex* values, const double* re, const double* im, Index n);
void multiply_parts(double* values_re, double* values_im, const double* re, const double* im,
                    Index n);
double reduce_row(ReduceOp op, const double* terms, Index n);

}  // namespace quench::cpu

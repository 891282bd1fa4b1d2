#include "kernels/cpu/rows.hpp"

#include <array>

// One binary serves every x86-64 processor: the loader picks the widest version that it can run.
#if defined(__x86_64__) && defined(__GNUC__) && !defined(__clang__)
#define QUENCH_VECTORISED \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), flatten))
#else
#define QUENCH_VECTORISED
#endif

namespace quench::cpu {
namespace {

template <class Function>
void apply(double* out, const double* a, const double* b, const double* c, Index n) {
#pragma omp simd
  for (Index i = 0; i < n; ++i) out[i] = Function::of(a[i], b[i], c[i]);
}

// Each operation has a function of its own, because a row is too short to pay for a switch and a
// shared prologue.
#define QUENCH_DEFINE_OP(name, arguments, cost, value)                              \
  QUENCH_VECTORISED void apply##name(double* out, const double* a, const double* b, \
                                     const double* c, Index n) {                    \
    apply<point_math::name>(out, a, b, c, n);                                       \
  }
QUENCH_FORMULA_OPS(QUENCH_DEFINE_OP)  // NOLINT(readability-identifier-naming)
#undef QUENCH_DEFINE_OP

template <std::size_t Terms, bool Scales>
void sum_terms(double* out, const RowSum fused,
               Index n) {  // NOLINT(performance-unnecessary-value-param): a copy cannot alias
#pragma omp simd
  for (Index i = 0; i < n; ++i) {
    double sum = fused.first[i];
#pragma GCC unroll 8
    for (std::size_t k = 0; k < Terms; ++k) sum = std::fma(fused.factors[k], fused.rows[k][i], sum);
    out[i] = Scales ? std::fma(fused.factors[Terms], sum, fused.rows[Terms][i]) : sum;
  }
}

template <std::size_t Terms>
void sum_up_to(double* out, const RowSum& fused, Index n) {
  if (fused.terms == Terms) {
    fused.scales ? sum_terms<Terms, true>(out, fused, n) : sum_terms<Terms, false>(out, fused, n);
  } else if constexpr (Terms > 1) {
    sum_up_to<Terms - 1>(out, fused, n);
  }
}

// The usual strides get loops of their own, which use vector loads.
template <class Real>
void load(double* out, const Real* from, Index stride, Index n) {
  const auto with_stride = [&](Index known) {
#pragma omp simd
    for (Index i = 0; i < n; ++i) out[i] = from[i * known];
  };
  if (stride == 1) {
    with_stride(1);
  } else if (stride == 2) {
    with_stride(2);
  } else {
    with_stride(stride);
  }
}

template <class Real>
void store(const ArrayRow& row, const double* re, const double* im, Index n) {
  Real* to = reinterpret_cast<Real*>(row.data);
  const auto with_stride = [&](Index known) {
    for (Index i = 0; i < n; ++i) {
      to[2 * i * known] = static_cast<Real>(re[i]);
      to[2 * i * known + 1] = static_cast<Real>(im[i]);
    }
  };
  if (!row.type.complex && row.stride == 1) {
    for (Index i = 0; i < n; ++i) to[i] = static_cast<Real>(re[i]);
  } else if (!row.type.complex) {
    for (Index i = 0; i < n; ++i) to[i * row.stride] = static_cast<Real>(re[i]);
  } else if (row.stride == 1) {
    with_stride(1);
  } else {
    with_stride(row.stride);
  }
}

// Reduces a row with a fixed number of accumulators, so that the order of a sum is the same at any
// vector width.
template <class Function>
double reduce(double start, const double* terms, Index n) {
  constexpr Index kLanes = 8;
  std::array<double, kLanes> lanes{};
  lanes.fill(start);
  Index i = 0;
  for (; i + kLanes <= n; i += kLanes) {
#pragma omp simd
    for (Index lane = 0; lane < kLanes; ++lane) {
      lanes[lane] = Function::of(lanes[lane], terms[i + lane]);
    }
  }
  double total = start;
  for (const double lane : lanes) total = Function::of(total, lane);
  for (; i < n; ++i) total = Function::of(total, terms[i]);
  return total;
}

}  // namespace

RowFunction row_function(Op op) {
  switch (op) {
#define QUENCH_CHOOSE_OP(name, arguments, cost, value) \
  case Op::k##name: return apply##name;
    QUENCH_FORMULA_OPS(QUENCH_CHOOSE_OP)
#undef QUENCH_CHOOSE_OP
    default: return nullptr;
  }
}

QUENCH_VECTORISED void sum_rows(double* out, const RowSum& fused, Index n) {
  sum_up_to<kMostTerms>(out, fused, n);
}

QUENCH_VECTORISED void fill_row(double* out, double first, double step, Index n) {
  if (step == 0) {
    for (Index i = 0; i < n; ++i) out[i] = first;
  } else {
    for (int i = 0; i < static_cast<int>(n); ++i) out[i] = first + step * i;
  }
}

QUENCH_VECTORISED void load_row(double* out, const ArrayRow& from, int part, Index n) {
  const Index stride = from.stride * (from.type.complex ? 2 : 1);
  if (from.type.precision == Precision::kDouble) {
    load(out, reinterpret_cast<const double*>(from.data) + part, stride, n);
  } else {
    load(out, reinterpret_cast<const float*>(from.data) + part, stride, n);
  }
}

QUENCH_VECTORISED void store_row(const ArrayRow& to, const double* re, const double* im, Index n) {
  if (to.type.precision == Precision::kDouble) {
    store<double>(to, re, im, n);
  } else {
    store<float>(to, re, im, n);
  }
}

QUENCH_VECTORISED void multiply_row(Complex* values, const double* re, const double* im, Index n) {
  auto* parts = reinterpret_cast<double*>(values);
#pragma omp simd
  for (Index i = 0; i < n; ++i) {
    const double a = parts[2 * i];
    const double b = parts[2 * i + 1];
    parts[2 * i] = a * re[i] - b * im[i];
    parts[2 * i + 1] = a * im[i] + b * re[i];
  }
}

QUENCH_VECTORISED void multiply_parts(double* values_re, double* values_im, const double* re,
                                      const double* im, Index n) {
#pragma omp simd
  for (Index i = 0; i < n; ++i) {
    const double a = values_re[i];
    const double b = values_im[i];
    values_re[i] = a * re[i] - b * im[i];
    values_im[i] = a * im[i] + b * re[i];
  }
}

QUENCH_VECTORISED double reduce_row(ReduceOp op, const double* terms, Index n) {
  switch (op) {
    case ReduceOp::kMin: return reduce<point_math::Min>(identity(op), terms, n);
    case ReduceOp::kMax: return reduce<point_math::Max>(identity(op), terms, n);
    default: return reduce<point_math::Add>(identity(op), terms, n);
  }
}

}  // namespace quench::cpu

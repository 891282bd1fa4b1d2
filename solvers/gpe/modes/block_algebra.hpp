// Linear algebra on many vectors at once. A vector is a change of psi, with a complex field for
// each component. The space is a real one: products are the real parts of sums over the points.
// Every method is collective.
#pragma once

#include <functional>

#include "solvers/dense/eigenproblems.hpp"
#include "solvers/exec/grid_kernel.hpp"

namespace quench::gpe {

using dense::Complex;
using dense::ComplexMatrix;
using dense::Matrix;

constexpr Complex kI{0, 1};

using Vector = std::vector<Field>;
using VectorList = std::vector<FieldSet>;

class BlockAlgebra {
 public:
  using Operator = std::function<void(const FieldSet& vector, const FieldSet& image)>;

  // The most vectors that a method holds while it works, beside its results.
  static constexpr int kWorkVectors = 4;

  BlockAlgebra(Domain& domain, int components);

  [[nodiscard]] Domain& domain() const { return domain_; }
  // The number of real dimensions.
  [[nodiscard]] Index dimension() const {
    return 2 * domain_.grid().whole().points() * components_;
  }

  [[nodiscard]] Vector make() const { return domain_.make_fields(components_, kComplex); }
  // White noise, which is new at each call and the same on any split.
  Vector noise();

  // y = factor x
  void assign(const FieldSet& y, Complex factor, const FieldSet& x);
  // y = keep y + factor x
  void add(const FieldSet& y, double keep, Complex factor, const FieldSet& x);
  double product(const FieldSet& x, const FieldSet& y) { return products({x}, {y})(0, 0); }

  // The product of each vector on the left with each on the right.
  Matrix products(const VectorList& left, const VectorList& right);
  // The products <s_i|image_of(s_j)> for an operator that equals `sign` times its transpose. A null
  // operator is the identity. `known` has those among the first few vectors.
  Matrix project(const VectorList& basis, const Operator& image_of, double sign,
                 const Matrix& known = {});
  // One vector for each column of `coefficients`.
  std::vector<Vector> combine(const VectorList& basis, const Matrix& coefficients);

  [[nodiscard]] Operator times_i() {
    return [this](const FieldSet& x, const FieldSet& image) { assign(image, kI, x); };
  }

 private:
  // Adds this rank's share of the products to `sums`.
  void add_products(std::span<const FieldSet> left, std::span<const FieldSet> right, Matrix& sums,
                    Index first_column);
  void sum_over_ranks(Matrix& sums) const;

  Domain& domain_;
  int components_;
  Index draws_ = 0;
  GridKernel noise_;
  GridKernel assign_;
  GridKernel add_;
  GridKernel products_;
  GridKernel begin_combinations_;
  GridKernel extend_combinations_;
};

VectorList list_of(std::span<Vector> vectors);

}  // namespace quench::gpe

// Products and combinations go in tiles, so that one pass over a few fields serves many pairs.
#include "solvers/gpe/modes/block_algebra.hpp"

#include <algorithm>

namespace quench::gpe {
namespace {

constexpr Index kTile = 8;
constexpr Index kProductColumns = BlockAlgebra::kWorkVectors;
static_assert(kTile * kProductColumns <= kMaxReductions);

constexpr ArrayArg kX = ArrayArg::field("x", kComplex);
constexpr ArrayArg kY = ArrayArg::field("y", kComplex);
constexpr ScalarArg kCoefficient{"coefficient"};
constexpr ScalarArg kKeep{"keep"};
constexpr ScalarArg kDraw{"draw"};
constexpr ResultName kProduct{"product"};

// y = noise between -1/2 and 1/2
KernelSpec white_noise() {
  const std::array counters{Expr::index(0), Expr::index(1), Expr::index(2) + kDraw};
  return {"mode_noise",
          {{kY, Value(Expr::draw(1, counters) - 0.5, Expr::draw(2, counters) - 0.5)}}};
}

// y = keep y + c x, for a complex c
KernelSpec scaled_sum(const char* name, const Expr& keep) {
  const Value term = kX.value() * Value(kCoefficient[0], kCoefficient[1]);
  return {name, {{kY, keep.is(0) ? term : term + kY.value() * keep}}};
}

// product_ij = <x_i|y_j>
KernelSpec tile_of_products() {
  KernelSpec spec{"mode_products"};
  for (Index j = 0; j < kProductColumns; ++j) {
    for (Index i = 0; i < kTile; ++i)
      spec.reductions.push_back(
          sum_of(kProduct[i + kTile * j], real_dot(kX[i].value(), kY[j].value())));
  }
  return spec;
}

// y_j = sum_i c_ij x_i, which a later tile adds to y_j
KernelSpec tile_of_combinations(bool adds) {
  KernelSpec spec{"mode_combinations"};
  for (Index j = 0; j < kTile; ++j) {
    Value sum = adds ? kY[j].value() : Value(0);
    for (Index i = 0; i < kTile; ++i) sum = sum + kX[i].value() * Expr(kCoefficient[i + kTile * j]);
    spec.outputs.push_back({kY[j], sum});
  }
  return spec;
}

// One component of `size` vectors from `first` on. The last vector stands in for any beyond it.
FieldSet tile_of(std::span<const FieldSet> vectors, Index first, Index size, std::size_t a) {
  FieldSet fields;
  for (Index i = first; i < first + size; ++i)
    fields.push_back(vectors[std::min(i, std::ssize(vectors) - 1)][a]);
  return fields;
}

}  // namespace

VectorList list_of(std::span<Vector> vectors) {
  VectorList list;
  for (Vector& vector : vectors) list.push_back(pointers(vector));
  return list;
}

BlockAlgebra::BlockAlgebra(Domain& domain, int components)
    : domain_(domain),
      components_(components),
      noise_(domain, white_noise()),
      assign_(domain, scaled_sum("mode_assign", 0)),
      add_(domain, scaled_sum("mode_add", kKeep)),
      products_(domain, tile_of_products()),
      begin_combinations_(domain, tile_of_combinations(false)),
      extend_combinations_(domain, tile_of_combinations(true)) {}

Vector BlockAlgebra::noise() {
  Vector vector = make();
  for (Field& field : vector)
    noise_.run({{kY, field}, {kDraw, static_cast<double>(domain_.grid().points[2] * draws_++)}});
  return vector;
}

void BlockAlgebra::assign(const FieldSet& y, Complex factor, const FieldSet& x) {
  for (std::size_t a = 0; a < x.size(); ++a)
    assign_.run({{kX, x[a]}, {kY, y[a]}, {kCoefficient, std::array{factor.real(), factor.imag()}}});
}

void BlockAlgebra::add(const FieldSet& y, double keep, Complex factor, const FieldSet& x) {
  const Bindings scalars{{kKeep, keep}, {kCoefficient, std::array{factor.real(), factor.imag()}}};
  for (std::size_t a = 0; a < x.size(); ++a) add_.run({{kX, x[a]}, {kY, y[a]}, scalars});
}

void BlockAlgebra::add_products(std::span<const FieldSet> left, std::span<const FieldSet> right,
                                Matrix& sums, Index first_column) {
  for (Index row = 0; row < std::ssize(left); row += kTile) {
    const Index rows = std::min(kTile, std::ssize(left) - row);
    for (std::size_t a = 0; a < right.front().size(); ++a) {
      products_.run(
          {{kX, tile_of(left, row, kTile, a)}, {kY, tile_of(right, 0, kProductColumns, a)}});
      const std::vector<double> values = products_.local_results().values;
      sums.block(row, first_column, rows, std::ssize(right)) +=
          Eigen::Map<const Matrix>(values.data(), kTile, kProductColumns)
              .topLeftCorner(rows, std::ssize(right));
    }
  }
}

void BlockAlgebra::sum_over_ranks(Matrix& sums) const {
  const std::span values(sums.data(), sums.size());
  std::ranges::copy(domain_.ranks().allreduce(values, std::vector(values.size(), ReduceOp::kSum)),
                    values.begin());
}

Matrix BlockAlgebra::products(const VectorList& left, const VectorList& right) {
  Matrix sums = Matrix::Zero(std::ssize(left), std::ssize(right));
  for (Index column = 0; column < sums.cols(); column += kProductColumns) {
    const Index columns = std::min(kProductColumns, sums.cols() - column);
    add_products(left, std::span(right).subspan(column, columns), sums, column);
  }
  sum_over_ranks(sums);
  return sums;
}

Matrix BlockAlgebra::project(const VectorList& basis, const Operator& image_of, double sign,
                             const Matrix& known) {
  const Index size = std::ssize(basis);
  std::vector<Vector> work(image_of ? kProductColumns : 0);
  for (Vector& vector : work) vector = make();
  Matrix sums = Matrix::Zero(size, size);
  for (Index column = known.cols(); column < size; column += kProductColumns) {
    const Index end = std::min(column + kProductColumns, size);
    VectorList images(basis.begin() + column, basis.begin() + end);
    for (std::size_t j = 0; j < images.size() && image_of; ++j)
      image_of(std::exchange(images[j], pointers(work[j])), pointers(work[j]));
    add_products(std::span(basis).first(end), images, sums, column);
  }
  sum_over_ranks(sums);
  sums.topLeftCorner(known.rows(), known.cols()) = known;
  for (Index j = 0; j < size; ++j) {
    for (Index i = 0; i < j; ++i) sums(j, i) = sign * sums(i, j);
    if (sign < 0) sums(j, j) = 0;
  }
  return sums;
}

std::vector<Vector> BlockAlgebra::combine(const VectorList& basis, const Matrix& coefficients) {
  std::vector<Vector> results(coefficients.cols());
  for (Vector& vector : results) vector = make();
  Vector unused = make();  // takes the outputs that the last tile has to spare
  VectorList outputs = list_of(results);
  outputs.push_back(pointers(unused));
  for (Index column = 0; column < coefficients.cols(); column += kTile) {
    const Index columns = std::min(kTile, coefficients.cols() - column);
    for (Index row = 0; row < coefficients.rows(); row += kTile) {
      const Index rows = std::min(kTile, coefficients.rows() - row);
      Matrix tile = Matrix::Zero(kTile, kTile);
      tile.topLeftCorner(rows, columns) = coefficients.block(row, column, rows, columns);
      if (row > 0 && tile.isZero(0)) continue;
      const Bindings scalars{kCoefficient, std::span<const double>(tile.data(), tile.size())};
      for (int a = 0; a < components_; ++a) {
        (row == 0 ? begin_combinations_ : extend_combinations_)
            .run({{kX, tile_of(basis, row, kTile, a)},
                  {kY, tile_of(outputs, column, kTile, a)},
                  scalars});
      }
    }
  }
  return results;
}

}  // namespace quench::gpe

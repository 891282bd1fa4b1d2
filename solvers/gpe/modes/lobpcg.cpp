#include "solvers/gpe/modes/lobpcg.hpp"

#include <algorithm>
#include <cmath>

#include "solvers/base/errors.hpp"

namespace quench::gpe {
namespace {

VectorList joined(std::initializer_list<std::span<Vector>> blocks) {
  VectorList all;
  for (const std::span<Vector> block : blocks)
    std::ranges::copy(list_of(block), std::back_inserter(all));
  return all;
}

}  // namespace

void Lobpcg::make_room(Index more) {
  reserve_(std::ssize(locked_) + std::ssize(x_) + std::ssize(directions_) + std::ssize(residuals_) +
           more + BlockAlgebra::kWorkVectors);
}

void Lobpcg::add_random(Index count, bool partners) {
  make_room(partners ? 2 * count : count);
  for (Index i = 0; i < count; ++i) {
    Vector vector = hessian_.smooth_noise();
    if (partners)
      algebra_.assign(pointers(directions_.emplace_back(algebra_.make())), kI, pointers(vector));
    directions_.push_back(std::move(vector));
  }
}

Lobpcg::Projection Lobpcg::project(double shift, bool needs_times_i) {
  // A projection costs as much as many iterations of these rough solves, so they pay up to a point.
  const Hessian::Solve roughly{
      .shift = shift, .reduction = 0.2, .most_iterations = 100, .seeks_descent = true};
  for (Vector& r : residuals_) directions_.push_back(hessian_.solve(std::move(r), roughly));
  residuals_.clear();

  const VectorList basis = joined({locked_, x_, directions_});
  const std::array<Matrix, 3> all{
      algebra_.project(basis, {}, 1, among_locked_[0]),
      algebra_.project(basis, hessian_.as_operator(), 1, among_locked_[1]),
      needs_times_i ? algebra_.project(basis, algebra_.times_i(), -1, among_locked_[2]) : Matrix()};
  const auto& [gram, hessian, times_i] = all;
  if (!hessian.allFinite()) {
    throw NumericalError(
        "the energy's second derivative is not finite, so the state has no modes. Check the terms "
        "of [gpe] at low densities, or try double precision");
  }
  const Index locked = std::ssize(locked_);
  for (std::size_t i = 0; i < all.size() && needs_times_i; ++i)
    among_locked_[i] = all[i].topLeftCorner(locked, locked);

  // Directions in which the vectors nearly cancel would be mostly rounding. X must stay whole even
  // where it nearly equals a locked vector, or it could not converge.
  Eigen::PermutationMatrix<Eigen::Dynamic> order(gram.rows());
  order.setIdentity();
  const auto indices = order.indices().begin();
  std::rotate(indices, indices + locked, indices + locked + std::ssize(x_));
  const double least = std::pow(epsilon(algebra_.domain().precision()), 0.75);
  to_orthonormal_ =
      order * dense::orthonormal_basis(order.transpose() * gram * order, least, std::ssize(x_));
  const auto transformed = [&](const Matrix& matrix, double sign) -> Matrix {
    const Matrix whole = dense::congruent(matrix, to_orthonormal_);
    return (whole + sign * whole.transpose()) / 2;
  };
  const Matrix adjoint = to_orthonormal_.transpose();
  const Matrix with_locked = gram.leftCols(locked);
  return {transformed(hessian, 1), needs_times_i ? transformed(times_i, -1) : Matrix(),
          adjoint * with_locked};
}

std::vector<double> Lobpcg::keep(std::span<const RitzVector> wanted) {
  const Index count = std::ssize(wanted);
  Matrix coordinates(to_orthonormal_.cols(), count);
  for (Index i = 0; i < count; ++i) coordinates.col(i) = wanted[i].coordinates;
  const Matrix coefficients = to_orthonormal_ * coordinates;
  const Index old = std::ssize(locked_) + std::ssize(x_);

  // The new P is the part of the new X that comes from the old P and W.
  make_room(count);
  std::vector<Vector> changes;
  if (!directions_.empty())
    changes = algebra_.combine(list_of(directions_), coefficients.bottomRows(directions_.size()));
  directions_.clear();
  make_room(std::ssize(changes) + count);
  Matrix of_parts(old + std::ssize(changes), count);
  of_parts << coefficients.topRows(old), Matrix::Identity(std::ssize(changes), count);
  const bool is_first = x_.empty();
  x_ = algebra_.combine(joined({locked_, x_, changes}), of_parts);

  make_room(std::ssize(changes) + count);
  std::vector<double> norms;
  for (Index i = 0; i < count; ++i) {
    Vector residual = algebra_.make();
    const FieldSet r = pointers(residual);
    hessian_.apply(pointers(x_[i]), r);
    algebra_.add(r, 1, -wanted[i].own, pointers(x_[i]));
    if (wanted[i].partner >= 0)
      algebra_.add(r, 1, -wanted[i].of_partner, pointers(x_[wanted[i].partner]));
    if (norms.emplace_back(std::sqrt(algebra_.product(r, r))) <= wanted[i].tolerance) continue;
    algebra_.add(r, 1 / norms.back(), 0, pointers(x_[i]));  // Single precision has little range.
    residuals_.push_back(std::move(residual));
    if (!is_first && !changes.empty()) directions_.push_back(std::move(changes[i]));
  }
  return norms;
}

void Lobpcg::truncate(Index count) {
  directions_.clear();
  residuals_.clear();
  x_.resize(count);
}

std::vector<Vector> Lobpcg::take_ritz_vectors(Index count) {
  truncate(count);
  return std::exchange(x_, {});
}

void Lobpcg::lock(std::vector<Vector> vectors) {
  locked_ = std::move(vectors);
  const Index count = std::ssize(locked_);
  make_room(count);
  for (Index i = 0; i < count; ++i) {
    locked_.push_back(algebra_.make());
    algebra_.assign(pointers(locked_.back()), kI, pointers(locked_[i]));
  }
}

}  // namespace quench::gpe

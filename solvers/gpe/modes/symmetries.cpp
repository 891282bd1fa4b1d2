#include "solvers/gpe/modes/symmetries.hpp"

#include <cmath>

#include "solvers/gpe/ground_state/flat_curvature.hpp"
#include "solvers/gpe/ground_state/symmetry_check.hpp"

namespace quench::gpe {
namespace {

// The Hermitian matrix that has these n^2 real coordinates.
ComplexMatrix hermitian_of(const Eigen::VectorXd& coordinates, Index n) {
  const Eigen::Map<const Matrix> square(coordinates.data(), n, n);
  return ((square + square.transpose()).cast<Complex>() + kI * (square - square.transpose())) / 2.0;
}

VectorList each_component(const FieldSet& vector) {
  VectorList list;
  for (Field* field : vector) list.push_back({field});
  return list;
}

struct SymmetryFinder {
  BlockAlgebra& algebra;
  Hessian& hessian;
  const FieldSet& psi;
  Index n = std::ssize(psi);
  double psi_psi = algebra.product(psi, psi);

  // The product of a matrix with the components of psi.
  [[nodiscard]] Vector mixed(const ComplexMatrix& matrix) const {
    Vector result = algebra.make();
    for (Index a = 0; a < n; ++a) {
      algebra.assign({&result[a]}, matrix(a, 0), {psi[0]});
      for (Index b = 1; b < n; ++b) algebra.add({&result[a]}, 1, matrix(a, b), {psi[b]});
    }
    return result;
  }

  // The complex products <x_a|y_b> of the components.
  [[nodiscard]] ComplexMatrix overlaps(const FieldSet& x, const FieldSet& y) const {
    Vector i_x = algebra.make();
    algebra.assign(pointers(i_x), kI, x);
    return algebra.products(each_component(x), each_component(y)).cast<Complex>() +
           kI * algebra.products(each_component(pointers(i_x)), each_component(y));
  }

  [[nodiscard]] double curvature_along(Vector& change) const {
    Vector image = algebra.make();
    return std::fabs(hessian.apply(pointers(change), pointers(image)));
  }

  // A random state of the size of psi, for the sample of that number.
  [[nodiscard]] Vector random_state(Index sample) const {
    ComplexMatrix mixing(n, n);
    for (Index i = 0; i < mixing.size(); ++i) {
      const auto step = static_cast<double>(1 + i + sample * mixing.size());
      mixing(i) = Complex(std::sin(step * step), std::sin(3 * step * step));
    }
    Vector state = mixed(mixing / std::sqrt(n));
    Vector noise = hessian.smooth_noise();
    const FieldSet added = pointers(noise);
    algebra.add(pointers(state), 1, std::sqrt(psi_psi / algebra.product(added, added)), added);
    return state;
  }

  // The coordinates of the Hermitian matrices G for which exp(i G) keeps the energy of any state.
  // The energy's slope under G is linear in G, so random states give a system of equations for it.
  [[nodiscard]] Matrix conserved_matrices() const {
    constexpr Index kSpareSamples = 4;
    if (n == 1) return Matrix::Ones(1, 1);
    Matrix slopes(n * n, n * n + kSpareSamples);
    for (Index sample = 0; sample < slopes.cols(); ++sample) {
      Vector state = random_state(sample);
      Vector image = algebra.make();
      hessian.apply_hamiltonian(pointers(state), pointers(image));
      const ComplexMatrix products = overlaps(pointers(image), pointers(state));
      const double size = std::sqrt(psi_psi * algebra.product(pointers(image), pointers(image)));
      for (Index i = 0; i < n * n; ++i) {
        const ComplexMatrix generator = hermitian_of(Eigen::VectorXd::Unit(n * n, i), n);
        slopes(i, sample) = generator.cwiseProduct(products).sum().imag() / size;
      }
    }
    const Matrix adjoint = slopes.transpose();
    const auto [squares, directions] = dense::symmetric_eigenpairs(slopes * adjoint);
    const double rounding = std::max(1e-7, 5 * epsilon(algebra.domain().precision()));
    return directions.leftCols((squares.array() < rounding * rounding).count());
  }

  // i G psi for the conserved G. One that changes psi only a little may act on what is left over
  // from finding the state, and then it has a curvature.
  [[nodiscard]] std::vector<Vector> internal_directions() const {
    constexpr double kLeastShare = 1e-14;
    constexpr double kCurvaturePerChange = 1e-3;
    const Matrix conserved = conserved_matrices();
    const ComplexMatrix shares = overlaps(psi, psi) / psi_psi;
    Matrix gram(conserved.cols(), conserved.cols());
    for (Index i = 0; i < gram.size(); ++i) {
      const ComplexMatrix product = hermitian_of(conserved.col(i % gram.rows()), n) *
                                    hermitian_of(conserved.col(i / gram.rows()), n);
      gram(i) = product.cwiseProduct(shares).sum().real();
    }
    const auto [squares, axes] = dense::symmetric_eigenpairs(gram);
    std::vector<Vector> changes;
    for (Index i = 0; i < squares.size(); ++i) {
      if (squares[i] < kLeastShare) continue;
      const Complex factor = kI / std::sqrt(squares[i] * psi_psi);
      Vector change = mixed(factor * hermitian_of(conserved * axes.col(i), n));
      if (curvature_along(change) < kCurvaturePerChange * std::sqrt(squares[i]))
        changes.push_back(std::move(change));
    }
    return changes;
  }

  // The derivative of psi under a motion, at unit length, unless the motion only turns its phases.
  // A coupling may have a phase that changes along the motion, so the components' phases turn too,
  // by whatever costs least. Those that cost nothing are taken out.
  [[nodiscard]] std::optional<Vector> moved(Generators& generators, int motion) const {
    constexpr double kLeastChange = 1e-3;  // less may be left over from finding the state
    constexpr double kLeastCost = 1e-4;
    std::vector<Vector> parts;
    for (Index a = 0; a < n; ++a) {
      const Eigen::VectorXcd own = Eigen::VectorXcd::Unit(n, a) * (kI / std::sqrt(psi_psi));
      parts.push_back(mixed(own.asDiagonal()));
    }
    algebra.assign(pointers(parts.emplace_back(algebra.make())), 0, psi);
    generators.add_derivative(motion, psi, pointers(parts.back()));
    const VectorList list = list_of(parts);
    const Matrix gram = algebra.project(list, {}, 1);
    const Matrix cost = algebra.project(list, hessian.as_operator(), 1);

    // With the phases taken out first, only those that cost something are put back.
    Matrix weights = Matrix::Ones(n + 1, 1);
    for (Index a = 0; a < n; ++a) weights(a) = gram(a, a) > 0 ? -gram(a, n) / gram(a, a) : 0;
    const Matrix slopes = cost.topRows(n) * weights;
    const auto [costs, phases] = dense::symmetric_eigenpairs(cost.topLeftCorner(n, n));
    for (Index i = 0; i < n; ++i) {
      if (std::fabs(costs[i]) > kLeastCost)
        weights.topRows(n) -= phases.col(i) * (phases.col(i).dot(slopes.col(0)) / costs[i]);
    }
    Vector change = std::move(algebra.combine(list, weights).front());
    const double length = std::sqrt(algebra.product(pointers(change), pointers(change)));
    if (length < kLeastChange * std::sqrt(psi_psi)) return std::nullopt;
    algebra.add(pointers(change), 1 / length, 0, psi);
    return change;
  }
};

// The motions under which nothing in H changes, but perhaps the phase of a coupling.
std::vector<int> possible_motions(Domain& domain, Model model) {
  const Grid& grid = domain.grid();
  for (std::vector<Formula>& row : model.coupling) {
    for (Formula& entry : row) entry.value = entry.value.complex ? Value(0) : entry.value;
  }
  AxisSet uniform = uniform_axes(grid, model);
  if (!real(model.rotation).is(0)) uniform &= axis_bit(2);
  std::vector<int> motions;
  for (const int axis : axes_in(uniform)) motions.push_back(axis);
  if (grid.points[0] > 1 && grid.points[1] > 1 &&
      !find_broken_symmetry(domain, model, {.has_winding = true}, domain.block()))
    motions.push_back(Generators::kRotation);
  return motions;
}

}  // namespace

std::vector<Vector> symmetry_directions(BlockAlgebra& algebra, Hessian& hessian,
                                        Generators& generators, const Model& model,
                                        const FieldSet& psi, double pinning) {
  const SymmetryFinder finder{algebra, hessian, psi};
  std::vector<Vector> changes = finder.internal_directions();
  for (const int motion : possible_motions(algebra.domain(), model)) {
    std::optional<Vector> change = finder.moved(generators, motion);
    if (change && finder.curvature_along(*change) <= pinning) changes.push_back(*std::move(change));
  }
  return changes;
}

// Two flat directions that J turns into each other make one mode. Any other makes a mode with the
// direction in which its conserved quantity changes, as the phase does with the number of atoms.
Index count_zero_modes(const Matrix& times_i) {
  constexpr double kLeastCoupling = 1e-4;
  const Matrix adjoint = times_i.transpose();
  const Eigen::VectorXd squares = dense::symmetric_eigenpairs(adjoint * times_i).values;
  return times_i.cols() - (squares.array() > kLeastCoupling * kLeastCoupling).count() / 2;
}

std::vector<Vector> accidental_zero_modes(BlockAlgebra& algebra, const VectorList& symmetries,
                                          const VectorList& flat) {
  VectorList all = symmetries;
  all.insert(all.end(), flat.begin(), flat.end());
  const Matrix gram = algebra.project(all, {}, 1);
  const Matrix times_i = algebra.project(all, algebra.times_i(), -1);
  const Index known = std::ssize(symmetries);
  const Matrix both = dense::orthonormal_basis(gram, kLeastNewShare, known);
  const auto modes_of_first = [&](Index count) {
    const Matrix columns = both.leftCols(count);
    return count_zero_modes(dense::congruent(times_i, columns));
  };
  Matrix picked(both.rows(), 0);
  const Index first =
      dense::orthonormal_basis(gram.topLeftCorner(known, known), kLeastNewShare).cols();
  for (Index i = first; i < both.cols(); ++i) {
    if (modes_of_first(i + 1) == modes_of_first(i)) continue;
    picked.conservativeResize(Eigen::NoChange, picked.cols() + 1);
    picked.rightCols(1) = both.col(i);
  }
  return algebra.combine(all, picked);
}

}  // namespace quench::gpe

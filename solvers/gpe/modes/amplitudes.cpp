#include "solvers/gpe/modes/amplitudes.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "solvers/gpe/core/arguments.hpp"

namespace quench::gpe {
namespace {

// Hermitian forms on the coordinates of Ritz vectors.
struct Forms {
  ComplexMatrix size;     // |u|^2 + |v|^2
  ComplexMatrix norm;     // |u|^2 - |v|^2
  ComplexMatrix winding;  // the mean of m for u, v ~ exp(i m theta), times the size
};

double value_of(const ComplexMatrix& form, const Eigen::VectorXcd& y) {
  return y.dot(form * y).real();
}

// A stable pair makes the one mode whose norm is positive. Two modes that have merged into an
// oscillation that grows keep their opposite frequencies. Each growing solution has a decaying one,
// which is the same mode backwards in time.
std::vector<RitzPair> modes_among(std::span<const RitzPair> pairs, const Forms& forms) {
  std::vector<RitzPair> modes;
  for (const RitzPair& pair : pairs) {
    if (pair.value.real() < 0) continue;
    const RitzPair conjugate{std::conj(pair.value), pair.vector.conjugate()};
    if (pair.is_stable()) {
      modes.push_back(value_of(forms.norm, pair.vector) > 0 ? pair : conjugate);
    } else {
      modes.push_back(pair);
      if (pair.dimension() == 2) modes.push_back(conjugate);
    }
  }
  return modes;
}

// Orders the modes by |w|. Among those that are alike in that, rounding must not decide.
void sort_modes(std::span<RitzPair> modes, const Forms& forms, double degenerate) {
  const auto size = [](const RitzPair& mode) { return std::abs(mode.value); };
  std::ranges::sort(modes, {}, size);
  while (!modes.empty()) {
    const double least = size(modes.front());
    const auto end = std::ranges::find_if(
        modes, [&](const RitzPair& mode) { return size(mode) > least * (1 + degenerate); });
    std::ranges::sort(modes.begin(), end, {}, [&](const RitzPair& mode) {
      return std::pair(std::lround(10 * mode.value.imag() / least),
                       -value_of(forms.winding, mode.vector) / value_of(forms.size, mode.vector));
    });
    modes = {end, modes.end()};
  }
}

// hbar w. Rounding splits a level of modes that only grow into opposite frequencies.
Complex energy_of(Complex lambda) {
  constexpr double kRounding = 1e-10;
  return {std::fabs(lambda.imag()) > kRounding * lambda.real() ? -lambda.imag() : 0, lambda.real()};
}

// The norm of A y - lambda J y over that of y.
double residual_of(Complex lambda, const FieldSet& p, const FieldSet& q, Lobpcg& lobpcg) {
  BlockAlgebra& algebra = lobpcg.algebra();
  Vector work = algebra.make();
  const FieldSet r = pointers(work);
  const auto square = [&](const FieldSet& own, const FieldSet& other, double sign) {
    lobpcg.hessian().apply(own, r);
    algebra.add(r, 1, -kI * lambda.real(), own);
    algebra.add(r, 1, kI * (sign * lambda.imag()), other);
    return algebra.product(r, r);
  };
  const double misfit = square(p, q, 1) + square(q, p, -1);
  return std::sqrt(misfit / (algebra.product(p, p) + algebra.product(q, q)));
}

// Replaces p and q by u and v. Their common phase makes the density's change as large as it gets
// at t = 0, so that a standing wave has a real one.
class AmplitudeKernels {
 public:
  explicit AmplitudeKernels(Domain& domain)
      : domain_(domain), measure_(domain, measuring()), convert_(domain, converting()) {}

  void convert(const FieldSet& psi, Amplitudes& mode) {
    const auto fields = [&](std::size_t a) {
      return Bindings{{kPsi, psi[a]}, {kP, mode.u[a]}, {kQ, mode.v[a]}};
    };
    Complex square = 0;
    for (std::size_t a = 0; a < psi.size(); ++a) {
      const Results sums = measure_.run(fields(a)).results();
      square += Complex(sums[kSquare[0]], sums[kSquare[1]]);
    }
    const Complex factor =
        std::polar(0.5 / std::sqrt(domain_.grid().cell_volume()), -std::arg(square) / 2);
    for (std::size_t a = 0; a < psi.size(); ++a)
      convert_.run({fields(a), {kFactor, std::array{factor.real(), factor.imag()}}});
  }

 private:
  static constexpr ArrayArg kP = ArrayArg::field("p", kComplex);
  static constexpr ArrayArg kQ = ArrayArg::field("q", kComplex);
  static constexpr ScalarArg kFactor{"factor"};
  static constexpr ResultName kSquare{"square"};

  // square = the sum of (conj(psi) u + psi v)^2
  static KernelSpec measuring() {
    const Value change(real_dot(kPsi.value(), kP.value()), real_dot(kPsi.value(), kQ.value()));
    const Value square = change * change;
    return {"mode_phase", {}, {sum_of(kSquare[0], square.re), sum_of(kSquare[1], square.im)}};
  }
  // u = factor (p + i q) and v = factor (conj(p) + i conj(q))
  static KernelSpec converting() {
    const Value factor(kFactor[0], kFactor[1]);
    const Value i(0, 1);
    return {"mode_amplitudes",
            {{kP, factor * (kP.value() + i * kQ.value())},
             {kQ, factor * (conj(kP.value()) + i * conj(kQ.value()))}}};
  }

  Domain& domain_;
  GridKernel measure_;
  GridKernel convert_;
};

}  // namespace

std::vector<Amplitudes> amplitudes_of(const ModeSearch& search, Index count, Lobpcg& lobpcg,
                                      Generators& generators, const FieldSet& psi) {
  if (search.pairs().empty()) return {};
  BlockAlgebra& algebra = lobpcg.algebra();
  const Index size = search.pairs().front().vector.size();
  std::vector<Vector> ritz_vectors = lobpcg.take_ritz_vectors(size);
  const VectorList basis = list_of(ritz_vectors);
  const Forms forms{algebra.project(basis, {}, 1).cast<Complex>() / 2.0,
                    krein_form(algebra.project(basis, algebra.times_i(), -1)),
                    krein_form(algebra.domain().grid().dimensions > 1
                                   ? algebra.project(basis, generators.relative_rotation(), -1)
                                   : Matrix(Matrix::Zero(size, size)))};

  std::vector<RitzPair> modes = modes_among(search.pairs(), forms);
  for_each_level(modes, search.degeneracy(), [&](bool is_stable, ComplexMatrix& columns) {
    columns = orthonormalised(columns, is_stable ? forms.norm : forms.size);
    const ComplexMatrix adjoint = columns.adjoint();
    const ComplexMatrix images = forms.winding * columns;
    columns = columns * dense::hermitian_eigenpairs(adjoint * images).vectors;
  });
  sort_modes(modes, forms, search.degeneracy());
  modes.resize(std::min(count, std::ssize(modes)));

  Matrix coefficients(size, 2 * modes.size());
  for (Index i = 0; i < std::ssize(modes); ++i) {
    coefficients.col(2 * i) = modes[i].vector.real();
    coefficients.col(2 * i + 1) = modes[i].vector.imag();
  }
  std::vector<Vector> parts = algebra.combine(basis, coefficients);
  AmplitudeKernels kernels(algebra.domain());
  std::vector<Amplitudes> all;
  for (auto part = parts.begin(); const auto& [lambda, y] : modes) {
    Amplitudes& mode =
        all.emplace_back(Amplitudes{.energy = energy_of(lambda),
                                    .winding = value_of(forms.winding, y) / value_of(forms.size, y),
                                    .u = std::move(part[0]),
                                    .v = std::move(part[1])});
    part += 2;
    mode.residual =
        residual_of(lambda, pointers(mode.u), pointers(mode.v), lobpcg) / search.measure_of(lambda);
    kernels.convert(psi, mode);
  }
  return all;
}

Amplitudes amplitudes_at_rest(Vector direction, BlockAlgebra& algebra, Hessian& hessian,
                              const FieldSet& psi) {
  Amplitudes mode{.energy = 0, .u = std::move(direction), .v = algebra.make()};
  const FieldSet p = pointers(mode.u);
  const FieldSet q = pointers(mode.v);
  hessian.apply(p, q);
  mode.residual = std::sqrt(algebra.product(q, q));
  algebra.add(p, std::numbers::sqrt2, 0, psi);
  algebra.assign(q, 0, psi);
  AmplitudeKernels(algebra.domain()).convert(psi, mode);
  return mode;
}

}  // namespace quench::gpe

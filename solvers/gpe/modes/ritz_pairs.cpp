#include "solvers/gpe/modes/ritz_pairs.hpp"

#include <algorithm>
#include <cmath>

#include "solvers/gpe/modes/symmetries.hpp"

namespace quench::gpe {
namespace {

// Rounding and the grid move the zero modes by the square root of their effect, perhaps beyond a
// true mode. So they are told by lying along the flat directions, and not by their frequencies.
void drop_zero_modes(std::vector<RitzPair>& pairs, const Matrix& flat, const Matrix& times_i) {
  const ComplexMatrix adjoint = flat.transpose().cast<Complex>();
  std::vector<std::pair<double, RitzPair>> ranked;
  for (RitzPair& pair : pairs) {
    const double share = (adjoint * pair.vector).squaredNorm();
    ranked.emplace_back(-share, std::move(pair));
  }
  std::ranges::sort(ranked, {}, [](const auto& entry) { return entry.first; });
  pairs.clear();
  for (Index left = 2 * count_zero_modes(dense::congruent(times_i, flat));
       auto& [share, pair] : ranked) {
    if (left > 0) {
      left -= pair.dimension();
    } else {
      pairs.push_back(std::move(pair));
    }
  }
}

// A mode has either a growth or a norm, so whichever of the two is smaller is rounding.
void clear_rounding_growth(RitzPair& pair, const ComplexMatrix& krein) {
  const double norm = std::abs(pair.vector.dot(krein * pair.vector));
  if (std::fabs(pair.value.real()) <= std::abs(pair.value) * std::max(1e-9, norm / 2))
    pair.value.real(0);
}

}  // namespace

ComplexMatrix orthonormalised(const ComplexMatrix& columns, const ComplexMatrix& form) {
  const ComplexMatrix adjoint = columns.adjoint();
  const ComplexMatrix images = form * columns;
  auto [squares, directions] = dense::hermitian_eigenpairs(adjoint * images);
  for (Index i = 0; i < squares.size(); ++i) {
    if (squares[i] != 0) directions.col(i) /= std::sqrt(std::fabs(squares[i]));
  }
  return columns * directions;
}

void for_each_level(std::span<RitzPair> pairs, double degenerate,
                    const std::function<void(bool is_stable, ComplexMatrix& columns)>& change) {
  std::vector<bool> is_done(pairs.size());
  for (std::size_t first = 0; first < pairs.size(); ++first) {
    if (is_done[first]) continue;
    const RitzPair& head = pairs[first];
    std::vector<RitzPair*> level;
    for (std::size_t i = first; i < pairs.size(); ++i) {
      if (is_done[i] || pairs[i].is_stable() != head.is_stable() ||
          std::abs(pairs[i].value - head.value) > degenerate * std::abs(head.value))
        continue;
      is_done[i] = true;
      level.push_back(&pairs[i]);
    }
    ComplexMatrix columns(head.vector.size(), level.size());
    for (Index i = 0; i < columns.cols(); ++i) columns.col(i) = level[i]->vector;
    change(head.is_stable(), columns);
    for (Index i = 0; i < columns.cols(); ++i) level[i]->vector = columns.col(i);
  }
}

std::vector<RitzPair> ritz_pairs(const Lobpcg::Projection& projection, const Matrix& flat,
                                 double scale) {
  constexpr double kShareOfScale = 0.37;  // for a shift that no growth rate is likely to equal
  const auto [values, solutions] =
      dense::eigenpairs_of_pencil(projection.hessian, projection.times_i, kShareOfScale * scale);
  std::vector<RitzPair> pairs;
  for (Index i = 0; i < values.size(); ++i) {
    if (values[i].imag() <= 0) pairs.push_back({values[i], solutions.col(i)});
  }
  drop_zero_modes(pairs, flat, projection.times_i);
  std::ranges::sort(pairs, {}, [](const RitzPair& pair) { return std::abs(pair.value); });
  return pairs;
}

// The dense solver's vectors of one level may be nearly parallel, or mix the two signs of norm.
void orthogonalise_levels(std::span<RitzPair> pairs, const Matrix& times_i, double degenerate) {
  const ComplexMatrix krein = krein_form(times_i);
  for (RitzPair& pair : pairs) clear_rounding_growth(pair, krein);
  for_each_level(pairs, degenerate, [&](bool is_stable, ComplexMatrix& columns) {
    if (is_stable) columns = orthonormalised(columns, krein);
  });
  // This phase makes p and q orthogonal.
  for (RitzPair& pair : pairs) {
    const Complex square = pair.vector.array().square().sum();
    pair.vector *= std::polar(1 / pair.vector.norm(), -std::arg(square) / 2);
  }
}

}  // namespace quench::gpe

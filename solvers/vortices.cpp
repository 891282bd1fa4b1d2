#include "solvers/vortices.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>

#include "solvers/domain/pass.hpp"
#include "solvers/pierced_face.hpp"

namespace quench {

using formula::Expr;
using formula::Op;
using formula::Value;

namespace {

enum SearchScalar : std::uint8_t { kPeakDensity = kClockScalars, kReachSquared };

// A face's mark is its charge times its place along the first axis, and its place along the second.
constexpr ArrayType kMark{true, Precision::kSingle};
constexpr Index kMarkedPoints = Index{1} << 18;  // at a time
constexpr Index kAllPoints = std::numeric_limits<Index>::max();
constexpr std::size_t kNumbersOfVortex = 5;

// So that a real field has no vortices in the rounding of its imaginary part.
Value offset_above_rounding(Precision precision) {
  const double share = precision == Precision::kDouble ? 1e-9 : 1e-5;
  return Value(0.788 * share, 0.616 * share) * Expr::apply(Op::kSqrt, Expr::scalar(kPeakDensity));
}

// On a fine grid a face lies deep in the core, so this looks a little beyond it.
Expr surrounding_density(const PiercedFace& face) {
  return face.mean_density() + Expr::scalar(kReachSquared) * face.gradient_squared();
}

// Whether the deck counts a vortex of that component. `faces` has every component's.
Expr is_counted(const Stage& stage, const Variables& variables, std::span<const PiercedFace> faces,
                int component, int normal) {
  constexpr double kFaint = 1e-3;
  const std::array<int, 2> axes = PiercedFace::axes_of(normal);
  Expr exists = 1;
  for (const int axis : axes) {
    if (stage.boundaries[axis] == Boundary::kWall)
      exists = exists * less(Expr::index(axis), static_cast<double>(stage.grid.points[axis] - 1));
  }
  const std::optional<Formula>& where = stage.observables.vortices.value().where;
  if (!where)
    return exists *
           less(kFaint * Expr::scalar(kPeakDensity), surrounding_density(faces[component]));

  formula::Rewriter at_vortex([&](const Expr& node) -> std::optional<Expr> {
    const auto id = static_cast<int>(node.leaf().id);
    if (node.op() == Op::kLoad)
      return node.leaf().part == 0 ? Expr::apply(Op::kSqrt, surrounding_density(faces[id])) : 0;
    if (node.op() != Op::kCoordinate) return std::nullopt;
    if (id == normal) return stage.grid.coordinate(id, Expr::index(id));
    const Expr index = Expr::index(id) + faces[component].place()[id == axes[0] ? 0 : 1];
    const auto n = static_cast<double>(stage.grid.points[id]);
    return stage.grid.coordinate(id, select(less(index, n - 0.5), index, index - n));
  });
  return select(at_vortex(resolver(variables)(where->value.re)), exists, 0);
}

}  // namespace

const char* vortex_column(int dimensions) {
  return dimensions == 2 ? "vortex_count" : "vortex_length";
}

VortexFinder::VortexFinder(Domain& domain, const Stage& stage, const Variables& variables,
                           int components)
    : domain_(domain),
      corners_(domain, stage.boundaries),
      normals_(stage.grid.dimensions == 2 ? std::vector{2} : std::vector{0, 1, 2}) {
  const int first_mark = CellCorners::slot(components, 0);
  PointwiseSpec blank{.arrays = std::vector(first_mark, domain.field_type())};
  blank.arrays.resize(first_mark + normals_.size(), kMark);
  const auto faces_of = [&](int normal, const Value& offset) {
    std::vector<PiercedFace> faces;
    faces.reserve(components);
    for (int a = 0; a < components; ++a)
      faces.emplace_back(stage.grid, domain.field_type(), a, normal, offset);
    return faces;
  };

  Expr density = 0;
  Expr steepest = 0;
  for (int a = 0; a < components; ++a) {
    density = density + abs_squared(domain.field(CellCorners::slot(a, 0)));
    PointwiseSpec counting = blank;
    PointwiseSpec marking = blank;
    Expr amount = 0;
    for (const int normal : normals_) {
      steepest = max(steepest, faces_of(normal, 0)[a].gradient_squared());
      const std::vector<PiercedFace> faces =
          faces_of(normal, offset_above_rounding(domain.precision()));
      const PiercedFace& face = faces[a];
      const Expr winding = face.winding();
      const Expr counted = is_counted(stage, variables, faces, a, normal);
      amount = amount + where(winding, normals_.size() == 1 ? counted : counted * face.length(), 0);
      marking.outputs.push_back({first_mark + static_cast<int>(marking.outputs.size()),
                                 {where(winding, counted * winding * face.place()[0], 0),
                                  where(winding, face.place()[1], 0)}});
    }
    counting.reductions = sums({amount});
    counters_.push_back(domain.backend().prepare(counting));
    markers_.push_back(domain.backend().prepare(marking));
  }
  blank.reductions = {{Fold::kMax, density}, {Fold::kMax, steepest}};
  extremes_ = domain.backend().prepare(blank);
}

// The reach is a third of the state's finest scale, which is a core's if it has any. The box limits
// it, so that the noise around a smooth cloud does not count.
std::vector<double> VortexFinder::survey(const State& state, const Clock& clock) {
  constexpr double kReachesInBox = 256;
  corners_.take(state.fields);
  std::vector<double> most{0, 0};
  corners_.visit(kAllPoints, [&](const Block& piece, const std::vector<View>& views) {
    extremes_->run({piece, views, {}});
    std::ranges::transform(most, extremes_->totals(), most.begin(), std::ranges::max);
  });
  most = domain_.ranks().fold(most, std::array{Fold::kMax, Fold::kMax});
  double reach = most[1] > 0 ? std::sqrt(most[0] / most[1]) / 3 : 0;
  for (int axis = 0; axis < domain_.grid().dimensions; ++axis)
    reach = std::min(reach, domain_.grid().length(axis) / kReachesInBox);
  return {clock[kTime], clock[kStageTime], most[0], reach * reach};
}

double VortexFinder::amount(const State& state, const Clock& clock) {
  const std::vector<double> scalars = survey(state, clock);
  double sum = 0;
  corners_.visit(kAllPoints, [&](const Block& piece, const std::vector<View>& views) {
    for (const std::unique_ptr<Operation>& counter : counters_) {
      counter->run({piece, views, scalars});
      sum += counter->totals().front();
    }
  });
  return domain_.ranks().fold(sum, Fold::kSum);
}

// Appends the component, z, y, x and charge of each.
void VortexFinder::read_marks(int component, const Block& piece, std::vector<double>& found) const {
  const Grid& grid = domain_.grid();
  const auto* mark = reinterpret_cast<const std::complex<float>*>(marks_.get());
  for (const int normal : normals_) {
    const auto [a, b] = PiercedFace::axes_of(normal);
    for (Index i = 0; i < piece.points(); ++i, ++mark) {
      if (mark->real() == 0) continue;
      const Index3 point{i % piece.count[0], i / piece.count[0] % piece.count[1],
                         i / piece.count[0] / piece.count[1]};
      std::array<double, kAxes> beyond{};
      beyond[a] = std::fabs(mark->real());
      beyond[b] = mark->imag();
      found.push_back(component);
      for (int axis = kAxes - 1; axis >= 0; --axis) {
        const double at = grid.coordinate(axis, piece.first[axis] + point[axis]) +
                          beyond[axis] * grid.spacing(axis);
        found.push_back(at < grid.upper[axis] ? at : at - grid.length(axis));
      }
      found.push_back(mark->real() > 0 ? 1 : -1);
    }
  }
}

std::vector<Vortex> VortexFinder::list(const State& state, const Clock& clock) {
  const std::vector<double> scalars = survey(state, clock);
  const Index most_points = std::min(kMarkedPoints, domain_.grid().whole().points());
  if (!marks_)
    marks_ =
        domain_.backend().allocate_host(most_points * std::ssize(normals_) * kMark.element_bytes());
  std::vector<double> found;
  corners_.visit(most_points, [&](const Block& piece, std::vector<View> views) {
    for (Index i = 0; i < std::ssize(normals_); ++i)
      views.push_back(View::dense(marks_.get() + i * kMark.bytes(piece.count), kMark, piece.count));
    for (int a = 0; a < std::ssize(markers_); ++a) {
      markers_[a]->run({piece, views, scalars});
      domain_.backend().synchronize();
      read_marks(a, piece, found);
    }
  });
  found = domain_.ranks().gather(found);

  std::vector<std::array<double, kNumbersOfVortex>> rows(found.size() / kNumbersOfVortex);
  for (std::size_t i = 0; i < found.size(); ++i)
    rows[i / kNumbersOfVortex][i % kNumbersOfVortex] = found[i];
  std::ranges::sort(rows);
  std::vector<Vortex> all;
  all.reserve(rows.size());
  for (const auto& [component, z, y, x, charge] : rows)
    all.push_back({static_cast<int>(component), {x, y, z}, static_cast<int>(charge)});
  return all;
}

}  // namespace quench

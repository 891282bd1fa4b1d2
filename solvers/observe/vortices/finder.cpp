#include "solvers/observe/vortices/finder.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>

#include "solvers/observe/vortices/plaquette.hpp"

namespace quench {

using formula::Expr;
using formula::Op;
using formula::Value;

namespace {

enum SearchScalar : std::uint8_t { kPeak = kClockScalars, kPeakOfAll };

// A face's mark is its charge times its place along the first axis, and its place along the second.
constexpr ArrayType kMark{true, Precision::kSingle};
constexpr Index kMarkedPoints = Index{1} << 18;  // at a time
constexpr Index kAllPoints = std::numeric_limits<Index>::max();
constexpr std::size_t kNumbersOfVortex = 5;

// So that a real field has no vortices in the rounding of its imaginary part.
Value offset_above_rounding(Precision precision) {
  const double share = precision == Precision::kDouble ? 1e-9 : 1e-5;
  return Value(0.788 * share, 0.616 * share) * Expr::apply(Op::kSqrt, Expr::scalar(kPeakOfAll));
}

std::vector<int> derived_slots_of_where(const Stage& stage, const Variables& variables) {
  const std::optional<Formula>& where = stage.observables.vortices.value().where;
  if (!where) return {};
  const std::set<int> slots = slots_loaded(std::array{resolver(variables)(where->value.re)});
  return {slots.lower_bound(kFirstDerivedSlot), slots.end()};
}

// A formula as a vortex of that component sees it. `faces` has those of the components and the
// derived fields, by slot.
Expr at_vortex(const Expr& formula, const Grid& grid, const Variables& variables,
               const std::map<int, Plaquette>& faces, const Expr& surrounding, int component,
               int normal) {
  const auto mean_of = [&](const Expr& load) {
    const Value mean = faces.at(static_cast<int>(load.leaf().id)).mean();
    return load.leaf().re_or_im == 0 ? mean.re : mean.im;
  };
  const auto coordinate = [&](int axis) {
    if (axis == normal) return grid.coordinate(axis, Expr::index(axis));
    const int along = axis == Plaquette::axes_of(normal)[0] ? 0 : 1;
    const Expr index = Expr::index(axis) + faces.at(component).place().at(along);
    const auto n = static_cast<double>(grid.points[axis]);
    return grid.coordinate(axis, select(less(index, n - 0.5), index, index - n));
  };
  formula::Rewriter without_phases([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kLoad) return std::nullopt;
    const auto slot = static_cast<int>(node.leaf().id);
    if (slot >= kFirstDerivedSlot) return mean_of(node);
    if (node.leaf().re_or_im != 0) return 0;
    return Expr::apply(Op::kSqrt, slot == component ? surrounding : faces.at(slot).mean_density());
  });
  // The chain rule has paired derivatives with the field itself, which must then keep its phase.
  const bool has_derivatives = faces.rbegin()->first >= kFirstDerivedSlot;
  return formula::Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() == Op::kCoordinate) return coordinate(static_cast<int>(node.leaf().id));
    if (node.op() != Op::kVariable) return std::nullopt;
    const Expr& value = variables.at(node.leaf().id);
    return has_derivatives && value.op() == Op::kLoad ? mean_of(value) : without_phases(value);
  })(formula);
}

// Whether the deck counts a vortex of that component.
Expr is_counted(const Stage& stage, const Variables& variables,
                const std::map<int, Plaquette>& faces, const Plaquette& work, int component,
                int normal) {
  constexpr double kFaint = 1e-3;
  const Expr surrounding = max(faces.at(component).mean_density(), work.mean().re);
  Expr exists = 1;
  for (const int axis : Plaquette::axes_of(normal)) {
    if (stage.boundaries[axis] == Boundary::kWall)
      exists = exists * less(Expr::index(axis), static_cast<double>(stage.grid.points[axis] - 1));
  }
  const std::optional<Formula>& where = stage.observables.vortices.value().where;
  if (!where) return exists * less(kFaint * Expr::scalar(kPeak), surrounding);
  return select(
      at_vortex(where->value.re, stage.grid, variables, faces, surrounding, component, normal),
      exists, 0);
}

}  // namespace

const char* vortex_column(int dimensions) {
  return dimensions == 2 ? "vortex_count" : "vortex_length";
}

VortexFinder::VortexFinder(Domain& domain, const Stage& stage, const Variables& variables,
                           int components)
    : domain_(domain),
      corners_(domain, stage.boundaries),
      normals_(stage.grid.dimensions == 2 ? std::vector{2} : std::vector{0, 1, 2}),
      derived_slots_(derived_slots_of_where(stage, variables)),
      background_(domain) {
  // The corners are those of the components, the work field and the derived fields.
  const int first_mark =
      CellCorners::slot(components + 1 + static_cast<int>(derived_slots_.size()), 0);
  PointwiseSpec blank{.arrays = std::vector(first_mark, domain.field_type())};
  blank.arrays.resize(first_mark + normals_.size(), kMark);
  const auto face_of = [&](int field, int normal, const Value& offset) {
    return Plaquette(stage.grid, domain.field_type(), field, normal, offset);
  };

  PointwiseSpec extremes = blank;
  for (int a = 0; a < components; ++a) {
    PointwiseSpec counting = blank;
    PointwiseSpec marking = blank;
    Expr steepest = 0;
    Expr amount = 0;
    for (const int normal : normals_) {
      std::map<int, Plaquette> faces;
      for (int field = 0; field < components; ++field)
        faces.emplace(field, face_of(field, normal, 0));
      for (int field = components; const int slot : derived_slots_)
        faces.emplace(slot, face_of(++field, normal, 0));
      steepest = max(steepest, faces.at(a).gradient_squared());
      const Plaquette& face = faces.at(a) =
          face_of(a, normal, offset_above_rounding(domain.precision()));
      const Expr winding = face.winding();
      const Expr counted =
          is_counted(stage, variables, faces, face_of(components, normal, 0), a, normal);
      amount = amount + where(winding, normals_.size() == 1 ? counted : counted * face.length(), 0);
      marking.outputs.push_back({first_mark + static_cast<int>(marking.outputs.size()),
                                 {where(winding, counted * winding * face.place()[0], 0),
                                  where(winding, face.place()[1], 0)}});
    }
    counting.reductions = sums({amount});
    counters_.push_back(domain.backend().prepare(counting));
    markers_.push_back(domain.backend().prepare(marking));
    extremes.reductions.push_back(
        {ReduceOp::kMax, abs_squared(domain.field(CellCorners::slot(a, 0)))});
    extremes.reductions.push_back({ReduceOp::kMax, steepest});
  }
  extremes_ = domain.backend().prepare(extremes);
}

std::vector<double> VortexFinder::extremes(const State& state) {
  corners_.take(state.fields);
  std::vector<double> most(2 * state.fields.size());
  corners_.visit(kAllPoints, [&](const Block& piece, const std::vector<View>& views) {
    extremes_->run({piece, views, {}});
    std::ranges::transform(most, extremes_->results(), most.begin(), std::ranges::max);
  });
  return domain_.ranks().allreduce(most, std::vector(most.size(), ReduceOp::kMax));
}

// The reach is the component's finest scale, which is a core's if it has any, in whole cells.
void VortexFinder::search(const State& state, const Clock& clock, Index most_points,
                          const Visit& visit) {
  constexpr double kReachesInBox = 16;  // at least
  const Grid& grid = domain_.grid();
  const std::vector<double> most = extremes(state);
  double peak_of_all = 0;
  for (std::size_t i = 0; i < most.size(); i += 2) peak_of_all = std::max(peak_of_all, most[i]);
  Field work = domain_.make_field();
  std::vector<Field*> fields = state.fields;
  fields.push_back(&work);
  for (const int slot : derived_slots_) fields.push_back(state.in_slots().at(slot));
  for (std::size_t a = 0; a < state.fields.size(); ++a) {
    const double peak = most[2 * a];
    const double steepest = most[2 * a + 1];
    if (!(steepest > 0)) continue;
    const std::array scalars{clock[kTime], clock[kStageTime], peak, peak_of_all};
    std::array<double, kAxes> reaches{};
    for (int axis = 0; axis < grid.dimensions; ++axis) {
      const double reach = std::min(std::sqrt(peak / steepest), grid.length(axis) / kReachesInBox);
      reaches[axis] = std::floor(reach / grid.spacing(axis) + 0.4);
    }
    background_.find(*fields[a], reaches, work);
    corners_.take(fields);
    corners_.visit(most_points, [&](const Block& piece, std::vector<View> views) {
      visit(static_cast<int>(a), piece, std::move(views), scalars);
    });
  }
}

double VortexFinder::amount(const State& state, const Clock& clock) {
  double sum = 0;
  search(state, clock, kAllPoints,
         [&](int a, const Block& piece, const std::vector<View>& views, auto scalars) {
           counters_[a]->run({piece, views, scalars});
           sum += counters_[a]->results().front();
         });
  return domain_.ranks().allreduce(sum, ReduceOp::kSum);
}

// Appends the component, z, y, x and charge of each.
void VortexFinder::read_marks(int component, const Block& piece, std::vector<double>& found) const {
  const Grid& grid = domain_.grid();
  const auto* mark = reinterpret_cast<const std::complex<float>*>(marks_.get());
  for (const int normal : normals_) {
    const auto [a, b] = Plaquette::axes_of(normal);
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
  const Index most_points = std::min(kMarkedPoints, domain_.grid().whole().points());
  if (!marks_)
    marks_ =
        domain_.backend().allocate_host(most_points * std::ssize(normals_) * kMark.element_bytes());
  std::vector<double> found;
  search(state, clock, most_points,
         [&](int a, const Block& piece, std::vector<View> views, auto scalars) {
           for (Index i = 0; i < std::ssize(normals_); ++i)
             views.push_back(
                 View::dense(marks_.get() + i * kMark.bytes(piece.count), kMark, piece.count));
           markers_[a]->run({piece, views, scalars});
           domain_.backend().synchronize();
           read_marks(a, piece, found);
         });
  found = domain_.ranks().gather_on_root(std::move(found));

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

#include "solvers/observe/vortices/finder.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>

#include "solvers/observe/vortices/plaquette.hpp"

namespace quench {

namespace {

constexpr ScalarArg kPeaks{"peak"};
constexpr ResultName kAmount{"amount"};
constexpr ResultName kExtreme{"extreme"};

// A plaquette's mark is its charge times its place along the first axis, and its place along the
// second. There is an array of marks for each normal.
constexpr ArrayType kMark{kComplex, Precision::kSingle};
constexpr ArrayArg kMarks{{"mark"}, kMark};
constexpr Index kMarkedPoints = Index{1} << 18;  // in one launch
constexpr Index kAllPoints = std::numeric_limits<Index>::max();
constexpr std::size_t kNumbersOfVortex = 5;

// A small offset to psi, so that a real field has no vortices in the rounding of its imaginary
// part.
Value offset_above_rounding(Precision precision, const Expr& peak_of_all) {
  const double share = precision == Precision::kDouble ? 1e-9 : 1e-5;
  return Value(0.788 * share, 0.616 * share) * Expr::apply(Op::kSqrt, peak_of_all);
}

std::map<int, bool> derived_read_by_where(const Stage& stage, const Variables& variables) {
  const std::optional<Formula>& where = stage.observables.vortices.value().where;
  if (!where) return {};
  std::map<int, bool> read;
  for (const Expr& node : formula::post_order(std::array{resolver(variables)(where->value.re)})) {
    if (kDerived.is_loaded_by(node))
      read.emplace(ArgName::of(node).index, node.leaf().type.complex);
  }
  return read;
}

// One plaquette, in each of the fields.
struct Plaquettes {
  std::vector<Plaquette> components;
  std::map<int, Plaquette> derived;
};

// A variable as the solver's unit times a part of a field of the state, or else as 1 times itself.
std::pair<Expr, Expr> without_unit(const Expr& variable) {
  const std::span<const Expr> of = variable.arguments();
  if (variable.op() == Op::kMultiply && of[0].is_constant() && kState.is_loaded_by(of[1]))
    return {of[0], of[1]};
  return {1, variable};
}

// A formula as a vortex of that component sees it.
Expr at_vortex(const Expr& formula, const Grid& grid, const Variables& variables,
               const Plaquettes& faces, const Expr& background, int component, int normal) {
  const auto mean_of = [&](const Expr& load) {
    const int field = ArgName::of(load).index;
    const Value mean =
        (kDerived.is_loaded_by(load) ? faces.derived.at(field) : faces.components.at(field)).mean();
    return load.leaf().re_or_im == 0 ? mean.re : mean.im;
  };
  const auto coordinate = [&](int axis) {
    if (axis == normal) return grid.coordinate(axis, Expr::index(axis));
    const int along = axis == Plaquette::axes_of(normal)[0] ? 0 : 1;
    const Expr index = Expr::index(axis) + faces.components.at(component).place().at(along);
    const auto n = static_cast<double>(grid.points[axis]);
    return grid.coordinate(axis, select(less(index, n - 0.5), index, index - n));
  };
  Rewriter without_phases([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kLoad) return std::nullopt;
    const int field = ArgName::of(node).index;
    if (kDerived.is_loaded_by(node) || !node.leaf().type.complex) return mean_of(node);
    if (node.leaf().re_or_im != 0) return 0;
    return Expr::apply(Op::kSqrt,
                       field == component ? background : faces.components.at(field).mean_density());
  });
  // Differentiation has paired derivatives with the field itself, which must then keep its phase.
  const bool has_derivatives = !faces.derived.empty();
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() == Op::kCoordinate) return coordinate(static_cast<int>(node.leaf().id));
    if (node.op() != Op::kVariable) return std::nullopt;
    const Expr& value = variables.at(node.leaf().id);
    const auto [unit, load] = without_unit(value);
    return has_derivatives && load.op() == Op::kLoad ? unit * mean_of(load) : without_phases(value);
  })(formula);
}

// Whether the deck counts a vortex of that component.
Expr is_counted(const Stage& stage, const Variables& variables, const Plaquettes& faces,
                const Plaquette& work, const Expr& peak, int component, int normal) {
  constexpr double kFaint = 1e-3;
  const Expr background = max(faces.components.at(component).mean_density(), work.mean().re);
  Expr exists = 1;
  for (const int axis : Plaquette::axes_of(normal)) {
    if (stage.boundaries[axis] == Boundary::kWall)
      exists = exists * less(Expr::index(axis), static_cast<double>(stage.grid.points[axis] - 1));
  }
  const std::optional<Formula>& where = stage.observables.vortices.value().where;
  if (!where) return exists * less(kFaint * peak, background);
  return select(
      at_vortex(where->value.re, stage.grid, variables, faces, background, component, normal),
      exists, 0);
}

}  // namespace

const char* vortex_column(int dimensions) {
  return dimensions == 2 ? "vortex_count" : "vortex_length";
}

VortexFinder::VortexFinder(Domain& domain, const Stage& stage, const Variables& variables,
                           std::span<const NamedFormula> state)
    : domain_(domain),
      corners_(domain, stage.boundaries),
      normals_(stage.grid.dimensions == 2 ? std::vector{2} : std::vector{0, 1, 2}),
      searched_(stage.observables.vortices.value().fields),
      derived_read_(derived_read_by_where(stage, variables)),
      peaks_(domain, kPeaks, 2),
      background_(domain) {
  // The corners are those of the components, then the background density, then the derived fields.
  const auto components = static_cast<int>(state.size());
  const auto face_of = [&](int field, bool complex, int normal, const Value& offset = 0) {
    return Plaquette(stage.grid, field, complex, normal, offset);
  };
  KernelSpec extremes{"vortex_extremes"};
  for (const int a : searched_) {
    KernelSpec marking{"vortex_marks"};
    Expr steepest = 0;
    Expr amount = 0;
    for (const int normal : normals_) {
      Plaquettes faces;
      for (int field = 0; field < components; ++field)
        faces.components.push_back(face_of(field, state[field].formula.value.complex, normal));
      for (int field = components; const auto& [derived, complex] : derived_read_)
        faces.derived.emplace(derived, face_of(++field, complex, normal));
      steepest = max(steepest, faces.components[a].gradient_squared());
      const Plaquette& face = faces.components[a] =
          face_of(a, kComplex, normal, offset_above_rounding(domain.precision(), peaks_[1]));
      const Expr winding = face.winding();
      const Expr counted = is_counted(stage, variables, faces,
                                      face_of(components, kComplex, normal), peaks_[0], a, normal);
      amount = amount + where(winding, normals_.size() == 1 ? counted : counted * face.length(), 0);
      marking.outputs.push_back({kMarks[std::ssize(marking.outputs)],
                                 {where(winding, counted * winding * face.place()[0], 0),
                                  where(winding, face.place()[1], 0)}});
    }
    counters_.try_emplace(a, domain, KernelSpec{"vortex_count", {}, {sum_of(kAmount, amount)}});
    markers_.try_emplace(a, domain, marking);
    for (const Expr& term : {abs_squared(CellCorners::corner_of(a, 0).value()), steepest})
      extremes.reductions.push_back(max_of(kExtreme[std::ssize(extremes.reductions)], term));
  }
  extremes_.emplace(domain, extremes);
}

ByMember<std::vector<double>> VortexFinder::find_extremes(const State& state) {
  const Index count = 2 * std::ssize(searched_);
  ByMember<std::vector<double>> most(domain_.members(), std::vector<double>(count));
  corners_.take(state.fields);
  corners_.visit(kAllPoints, [&](const Block& chunk, const Bindings& corners) {
    const Results found = extremes_->run_on(chunk, corners).local_results();
    for (Index member = 0; member < found.members; ++member) {
      for (Index i = 0; i < count; ++i)
        most[member][i] = std::max(most[member][i], found.of(member)[kExtreme[i]]);
    }
  });
  for (std::vector<double>& own : most)
    own = domain_.ranks().allreduce(own, std::vector(count, ReduceOp::kMax));
  return most;
}

// The background density's reach is the component's finest scale, which is the healing length if
// it has vortices, in whole cells.
void VortexFinder::search(const State& state, const Clock& clock, Index most_points,
                          const Visit& visit) {
  constexpr double kReachesInBox = 16;  // at least
  const Grid& grid = domain_.grid();
  const ByMember<std::vector<double>> extremes = find_extremes(state);

  Field work = domain_.make_field(kComplex);
  FieldSet fields = state.fields;
  fields.push_back(&work);
  for (const auto& [derived, complex] : derived_read_) fields.push_back(&state.derived.at(derived));
  for (std::size_t i = 0; i < searched_.size(); ++i) {
    const int a = searched_[i];
    bool has_gradient = false;
    const auto reaches = for_members(domain_.members(), [&](Index member) {
      const std::vector<double>& most = extremes[member];
      const double peak = peaks_.value(member, 0) = most[2 * i];
      double& peak_of_all = peaks_.value(member, 1) = 0;
      for (std::size_t j = 0; j < most.size(); j += 2) peak_of_all = std::max(peak_of_all, most[j]);
      const double steepest = most[2 * i + 1];
      has_gradient |= steepest > 0;
      BackgroundDensity::Reaches own{};
      for (int axis = 0; axis < grid.dimensions && steepest > 0; ++axis) {
        const double reach =
            std::min(std::sqrt(peak / steepest), grid.length(axis) / kReachesInBox);
        own[axis] = std::floor(reach / grid.spacing(axis) + 0.4);
      }
      return own;
    });
    if (!has_gradient) continue;
    const Bindings scalars{clock, peaks_.bindings()};
    background_.find(*fields[a], reaches, work);
    corners_.take(fields);
    corners_.visit(most_points, [&](const Block& chunk, Bindings& corners) {
      visit(a, chunk, corners.add(scalars));
    });
  }
}

ByMember<double> VortexFinder::amounts(const State& state, const Clock& clock) {
  ByMember<double> sums(domain_.members());
  search(state, clock, kAllPoints, [&](int a, const Block& chunk, const Bindings& bindings) {
    const ByMember<double> found =
        counters_.at(a).run_on(chunk, bindings).local_results().all(kAmount);
    std::ranges::transform(sums, found, sums.begin(), std::plus{});
  });
  return domain_.ranks().allreduce(sums, std::vector(sums.size(), ReduceOp::kSum));
}

// Appends the component, z, y, x and charge of each vortex that is marked.
void VortexFinder::read_marks(int component, const Block& chunk, std::vector<double>& found) const {
  const Grid& grid = domain_.grid();
  const auto* mark = reinterpret_cast<const std::complex<float>*>(marks_.get());
  for (const int normal : normals_) {
    const auto [a, b] = Plaquette::axes_of(normal);
    for (Index i = 0; i < chunk.points(); ++i, ++mark) {
      if (mark->real() == 0) continue;
      const Index3 point{i % chunk.count[0], i / chunk.count[0] % chunk.count[1],
                         i / chunk.count[0] / chunk.count[1]};
      std::array<double, kAxes> beyond{};
      beyond[a] = std::fabs(mark->real());
      beyond[b] = mark->imag();
      found.push_back(component);
      for (int axis = kAxes - 1; axis >= 0; --axis) {
        const double at = grid.coordinate(axis, chunk.first[axis] + point[axis]) +
                          beyond[axis] * grid.spacing(axis);
        found.push_back(at < grid.upper[axis] ? at : at - grid.length(axis));
      }
      found.push_back(mark->real() > 0 ? 1 : -1);
    }
  }
}

std::vector<Vortex> VortexFinder::list(const State& state, const Clock& clock) {
  require_one_member(domain_.members());
  const Index most_points = std::min(kMarkedPoints, domain_.grid().whole().points());
  if (!marks_)
    marks_ =
        domain_.backend().allocate_host(most_points * std::ssize(normals_) * kMark.element_bytes());
  std::vector<double> found;
  search(state, clock, most_points, [&](int a, const Block& chunk, Bindings& bindings) {
    for (Index i = 0; i < std::ssize(normals_); ++i)
      bindings.add(kMarks[i],
                   View::dense(marks_.get() + i * kMark.bytes(chunk.count), kMark, chunk.count));
    markers_.at(a).run_on(chunk, bindings);
    domain_.backend().synchronize();
    read_marks(a, chunk, found);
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

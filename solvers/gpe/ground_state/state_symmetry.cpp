#include "solvers/gpe/ground_state/state_symmetry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

#include "solvers/gpe/core/arguments.hpp"
#include "solvers/gpe/ground_state/convexity.hpp"
#include "solvers/gpe/ground_state/symmetry_check.hpp"

namespace quench::gpe {
namespace {

// The shares of its norm by which a component may miss a parity or a winding, and still have it.
// Resampling keeps a parity exactly, but not a winding.
constexpr double kStrayFromParity = 1e-7;
constexpr double kStrayFromWinding = 1e-5;

constexpr ResultName kRealSum{"real_sum"};
constexpr ResultName kImaginarySum{"imaginary_sum"};

// The shares of a component's norm, by the set of axes along which they are odd.
using ParityShares = std::array<double, kAxisSets>;

ParityShares parity_shares(Domain& domain, AxisSet axes, Field& psi) {
  constexpr ArrayArg kModes = ArrayArg::field("modes", kComplex);
  SpectralPipeline pipeline(domain, "parity_shares");
  pipeline.carry({kPsi.value()}, {kModes});
  for (const int axis : axes_in(axes)) pipeline.forward(axis, Basis::kSine);
  const Expr of_mode = odd_axes_of_mode(axes);
  const Expr power = abs_squared(Value::carried());
  Reductions sums;
  for (int set = 0; set < kAxisSets; ++set)
    sums.push_back(sum_of(kNorm[set], select(equal(of_mode, set), power, 0)));
  Field modes = domain.make_field(kComplex);
  const Results found = pipeline.reduce(sums).end().run({{kPsi, psi}, {kModes, modes}}).results();
  const double total = std::reduce(found.values.begin(), found.values.end());
  ParityShares shares{};
  for (int set = 0; set < kAxisSets && total > 0; ++set) shares[set] = found[kNorm[set]] / total;
  return shares;
}

// The m for which psi is f exp(i m theta) with f real, up to a constant phase. Only for that m does
// the sum of psi^2 exp(-2 i m theta) reach the size of the norm.
std::optional<int> winding_of(Domain& domain, Field& psi, double norm) {
  constexpr int kAtOnce = 16;
  constexpr ScalarArg kFirst{"first"};
  const Value step = winding_phase(domain.grid(), -2);
  Value term = kPsi.value() * kPsi.value() * winding_phase(domain.grid(), -2 * kFirst);
  KernelSpec spec{"winding_of_state"};
  for (int i = 0; i < kAtOnce; ++i, term = term * step) {
    spec.reductions.push_back(sum_of(kRealSum[i], term.re));
    spec.reductions.push_back(sum_of(kImaginarySum[i], term.im));
  }
  GridKernel kernel(domain, spec);
  for (const int batch : {0, 1, -1, 2, -2}) {
    const int first = batch * kAtOnce - kAtOnce / 2;
    const Results sums = kernel.run({{kPsi, psi}, {kFirst, static_cast<double>(first)}}).results();
    for (int i = 0; i < kAtOnce; ++i) {
      const double size = std::hypot(sums[kRealSum[i]], sums[kImaginarySum[i]]);
      if (size >= (1 - 2 * kStrayFromWinding) * norm) return first + i;
    }
  }
  return std::nullopt;
}

// What one traversal shows of a component. For most starts, it rules out every symmetry.
struct ComponentSummary {
  double norm;
  bool is_real;     // up to a constant phase
  bool may_be_odd;  // its mean is 0
};

std::vector<ComponentSummary> summarize(Domain& domain, std::span<Field* const> psi) {
  const Value value = kPsi.value();
  const Value squared = value * value;
  GridKernel kernel(
      domain,
      KernelSpec{.name = "means_of_state",
                 .reductions = {sum_of(kNorm, abs_squared(value)), sum_of(kRealSum[0], value.re),
                                sum_of(kImaginarySum[0], value.im), sum_of(kRealSum[1], squared.re),
                                sum_of(kImaginarySum[1], squared.im)}});
  const auto points = static_cast<double>(domain.grid().whole().points());
  std::vector<ComponentSummary> all;
  for (Field* field : psi) {
    const Results sums = kernel.run({kPsi, field}).results();
    const auto size = [&](int i) { return std::hypot(sums[kRealSum[i]], sums[kImaginarySum[i]]); };
    const double norm = sums[kNorm];
    all.push_back({norm, size(1) >= (1 - 2 * kStrayFromWinding) * norm,
                   size(0) * size(0) < kStrayFromParity * points * norm});
  }
  return all;
}

// The first component with atoms, whose symmetry the empty ones are given.
std::size_t leading(const std::vector<ComponentSummary>& summaries) {
  return std::ranges::find_if(summaries, [](const ComponentSummary& one) { return one.norm > 0; }) -
         summaries.begin();
}

// The state's windings, if every component has one and not all are 0.
std::optional<Symmetry> windings_of(Domain& domain, std::span<Field* const> psi,
                                    const std::vector<ComponentSummary>& summaries) {
  if (std::ranges::all_of(summaries, &ComponentSummary::is_real)) return std::nullopt;
  Symmetry found{.has_winding = true};
  for (std::size_t a = 0; a < psi.size(); ++a) {
    if (summaries[a].is_real) continue;
    const std::optional<int> m = winding_of(domain, *psi[a], summaries[a].norm);
    if (!m) return std::nullopt;
    found.winding[a] = *m;
  }
  for (std::size_t a = 0; a < psi.size(); ++a) {
    if (summaries[a].norm == 0) found.winding[a] = found.winding[leading(summaries)];
  }
  return found;
}

// Whether a half turn should keep a vortex, rather than its winding. That is enough for a single
// vortex in a repulsive gas, and it stays exact if the cloud touches walls, which are not round.
bool suits_half_turn(const Grid& grid, const Boundaries& boundaries, const Model& model,
                     const Symmetry& windings) {
  const std::array middle{(grid.lower[0] + grid.upper[0]) / 2, (grid.lower[1] + grid.upper[1]) / 2};
  return model.components() == 1 && std::abs(windings.winding[0]) == 1 && is_convex(model) &&
         winding_centre(grid) == middle &&
         (boundaries[0] == Boundary::kWall || boundaries[1] == Boundary::kWall);
}

// A bit for each component that is odd when these axes are reflected, or 0 if any has no parity.
int odd_components(const std::vector<ParityShares>& shares, AxisSet axes) {
  int odd = 0;
  for (std::size_t a = 0; a < shares.size(); ++a) {
    double odd_share = 0;
    for (unsigned set = 0; set < kAxisSets; ++set)
      odd_share += std::popcount(set & axes) % 2 * shares[a][set];
    if (std::min(odd_share, 1 - odd_share) > kStrayFromParity) return 0;
    if (odd_share > 0.5) odd |= 1 << a;
  }
  return odd;
}

// Multiplies psi by a step, two cells wide, along each of the axes. That reverses its parities
// there.
void imprint_nodes(Domain& domain, AxisSet axes, Field& psi) {
  Expr steps = 1;
  for (const int axis : axes_in(axes)) {
    const auto n = static_cast<double>(domain.grid().points[axis]);
    const Expr wave = Expr::apply(Op::kSinPi, (2 * Expr::index(axis) + 1) / n - 1);
    steps = steps * Expr::apply(Op::kTanh, wave * (n / (4 * std::numbers::pi)));
  }
  GridKernel(domain, KernelSpec{"imprint_nodes", {{kPsi, kPsi.value() * steps}}}).run({kPsi, psi});
}

// The axes along which a component needs a further node, so that a fair part of it is allowed.
AxisSet lacking_nodes(const Symmetry& symmetry, int component, const ParityShares& shares) {
  constexpr double kFairShare = 0.01;
  const auto largest = static_cast<AxisSet>(std::ranges::max_element(shares) - shares.begin());
  double allowed = 0;
  for (AxisSet set = 0; set < kAxisSets; ++set)
    allowed += symmetry.allows(component, set) ? shares[set] : 0;
  AxisSet axes = 0;
  while (allowed < kFairShare && !symmetry.allows(component, largest ^ axes)) ++axes;
  return axes;
}

}  // namespace

Symmetry choose_symmetry(Domain& domain, const Boundaries& boundaries, const Model& model,
                         std::span<Field* const> psi, std::vector<std::string>& notices) {
  const Search& search = model.search;
  if (!search.keeps_parity) return search.symmetry;
  const std::vector<ComponentSummary> summaries = summarize(domain, psi);
  std::optional<std::string> refusal;
  const auto can_hold = [&](const Symmetry& one) {
    const auto cause = find_broken_symmetry(domain, model, one, domain.block());
    if (cause && !refusal) {
      refusal = fmt::format("The start's {} cannot be held: {}", one.describe(model.components()),
                            *cause);
    }
    return !cause;
  };

  Symmetry held;
  const bool keeps_winding = search.keeps_winding && domain.grid().dimensions > 1;
  const auto windings = keeps_winding ? windings_of(domain, psi, summaries) : std::nullopt;
  if (windings && !suits_half_turn(domain.grid(), boundaries, model, *windings) &&
      can_hold(*windings))
    held = *windings;

  std::vector<ParityShares> shares;
  if (std::ranges::any_of(summaries, &ComponentSummary::may_be_odd)) {
    for (std::size_t a = 0; a < psi.size(); ++a) {
      Field& field = *psi[summaries[a].norm > 0 ? a : leading(summaries)];
      shares.push_back(parity_shares(domain, domain.grid().long_axes(), field));
    }
  }
  // Reflecting two axes makes a half turn, which keeps a vortex in the middle of a trap that is not
  // round. So that counts as a winding.
  AxisSet taken = (held.has_winding ? axis_bit(0) | axis_bit(1) : 0) | ~domain.grid().long_axes();
  for (const AxisSet axes : std::to_array<AxisSet>({1, 2, 4, 3, 5, 6, 7})) {
    if ((axes & taken) != 0 || (axes_in(axes).size() > 1 && !keeps_winding)) continue;
    Symmetry parity;
    parity.odd[axes] = odd_components(shares, axes);
    if (parity.odd[axes] == 0 || !can_hold(parity)) continue;
    held.odd[axes] = parity.odd[axes];
    taken |= axes;
  }

  if (refusal) notices.push_back(*refusal);
  if (held.is_empty()) return held;
  notices.push_back(fmt::format(R"(Holding the start's {}; symmetry = "none" would release it)",
                                held.describe(model.components())));
  return held;
}

void impose_symmetry(Domain& domain, const Symmetry& symmetry, std::span<Field* const> psi) {
  const AxisSet reflected = symmetry.reflected_axes();
  for (int a = 0; a < std::ssize(psi); ++a) {
    if (symmetry.has_winding) {
      const Value wound = winding_phase(domain.grid(), symmetry.winding[a]) * abs(kPsi.value());
      GridKernel(domain, KernelSpec{"imprint_winding", {{kPsi, wound}}}).run({kPsi, psi[a]});
    }
    if (reflected == 0) continue;
    const AxisSet lacking = lacking_nodes(symmetry, a, parity_shares(domain, reflected, *psi[a]));
    if (lacking != 0) imprint_nodes(domain, lacking, *psi[a]);
  }
  project_parities(domain, symmetry, psi);
}

void project_parities(Domain& domain, const Symmetry& symmetry, std::span<Field* const> fields) {
  for (int a = 0; a < std::ssize(fields) && symmetry.reflected_axes() != 0; ++a) {
    SpectralPipeline pipeline(domain, "keep_parities");
    keep_parities(pipeline.load({kPsi}), symmetry, a, domain.grid());
    pipeline.store().end().run({kPsi, fields[a]});
  }
}

}  // namespace quench::gpe

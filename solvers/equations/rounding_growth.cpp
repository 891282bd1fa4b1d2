#include "solvers/equations/rounding_growth.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "kernels/formula/calculus.hpp"

namespace quench::equations {
namespace {

// Each of these names has a member for every watched field.
constexpr ScalarArg kFaintBelow("faint_below");
constexpr ResultName kLargest{"largest"};
constexpr ResultName kFaintPoints{"faint_points"};
constexpr ResultName kSumOfLogarithms{"sum_of_logarithms"};
constexpr ResultName kFastestGrowth{"fastest_growth"};

constexpr double kNever = std::numeric_limits<double>::max();

std::string key_of_share(const std::string& field) {
  return fmt::format("{}{}_rounding", kLastingMemory, field);
}

// Collective. The fastest growth of any mode under a linear part.
Expr growth_of_modes(Domain& domain, const Polynomial& linear, Series series) {
  series.is_half_spectrum = false;
  Expr growth = symbol_of(linear, series.wave_vector()).re;
  if (is_number(growth)) return growth;
  const KernelSpec spec{
      "linear_growth", {}, within(series.multiplicity(), {max_of(kFastestGrowth, growth)})};
  return Expr::of_members(GridKernel(domain, spec).run({}).results().all(kFastestGrowth));
}

// The terms of the rest that stand under no derivative, for fields that are uniform.
Expr reaction_in(const LinearSplit& split) {
  const auto term = std::ranges::find(split.rest, Polynomial{{{}, 1}}, &LinearSplit::Term::outer);
  if (term == split.rest.end()) return 0;
  return Rewriter([](const Expr& node) {
    const bool vanishes = is_operator(node.op()) || node.op() == Op::kWhiteNoise;
    return vanishes ? std::optional<Expr>(0) : std::nullopt;
  })(term->inner.re);
}

// What a reaction adds to the growth of the modes at a point.
Expr growth_by(const Expr& reaction, int field) {
  return differential(reaction, [&](const Expr& leaf) {
    const bool is_own = kState.is_loaded_by(leaf) && std::cmp_equal(leaf.leaf().id, field);
    return is_own && leaf.leaf().re_or_im == 0 ? 1 : 0;
  });
}

// How far a field is from 0, or from a uniform steady state if that is nearer. Newton's step gives
// the distance from the latter, which rounding blurs as it does the field.
Expr distance_from_rest(const Value& value, const LinearSplit& split, int field, double rounding) {
  Expr size = abs(value);
  const Expr reaction = reaction_in(split);
  if (value.complex || reaction.is(0)) return size;
  const auto constant = split.linear.find({});
  const Expr linear = constant != split.linear.end() ? constant->second.value().re : 0;
  const Expr step =
      abs(Value((linear * value.re + reaction) / (linear + growth_by(reaction, field))));
  return select(less(step, size), max(step, rounding * size), size);
}

}  // namespace

RoundingGrowth::RoundingGrowth(Domain& domain, const EquationsProblem& problem, std::size_t stage,
                               FieldSet fields, const StepControl& control, Etdrk4* method)
    : domain_(domain),
      fields_(std::move(fields)),
      control_(control),
      is_adaptive_(problem.stages[stage].is_adaptive()),
      method_(method),
      faint_below_(domain, kFaintBelow, problem.fields()) {
  const SemiDiscreteSystem system = problem.system(stage);
  const std::vector<Value> loads = problem.loads(stage);
  const std::vector<Series> series = series_of_fields(domain.grid(), system);
  KernelSpec spec{"rounding_growth"};
  for (int field = 0; field < problem.fields(); ++field) {
    const LinearSplit split = spectral_split(domain.grid(), system, field);
    const Expr growth =
        growth_of_modes(domain, split.linear, series[field]) + growth_by(reaction_in(split), field);
    if (less(0, growth).is(0) && is_number(growth)) continue;
    const Index i = std::ssize(watched_);
    Watched& one = watched_.emplace_back(Watched{field, problem.unknowns[field].name});
    if (method != nullptr)
      one.spectrum.emplace(domain, method->spectrum(field), series[field], loads[field]);
    const Expr size = distance_from_rest(loads[field], split, field, epsilon(domain.precision()));
    const Expr floored = max(size, faint_below_[i] * epsilon(domain.precision()));
    spec.reductions.push_back(max_of(kLargest[i], abs(loads[field])));
    std::ranges::copy(within(less(size, faint_below_[i]) * less(0, growth),
                             {sum_of(kFaintPoints[i], 1),
                              sum_of(kSumOfLogarithms[i], Expr::apply(Op::kLog, floored)),
                              max_of(kFastestGrowth[i], growth)}),
                      std::back_inserter(spec.reductions));
  }
  if (!watched_.empty()) kernel_.emplace(domain, spec);
  members_.assign(domain.members(), {std::vector<Errors>(watched_.size())});
}

Index RoundingGrowth::measure_if_due() {
  if (!kernel_) return std::numeric_limits<Index>::max();
  std::vector<Index> due;
  for (Index number = 0; number < std::ssize(members_); ++number) {
    const Member& member = members_[number];
    if (control_.step() >= member.due_step || control_.position() >= member.due_time ||
        control_.finished())
      due.push_back(number);
  }
  if (!due.empty()) measure(due);
  return std::ranges::min(for_members(std::ssize(members_), [&](Index number) {
    return members_[number].due_time < kNever ? 1 : members_[number].due_step - control_.step();
  }));
}

// The root mean square of the field's outermost modes.
ByMember<double> RoundingGrowth::ringing(Watched& one, const Bindings& state) {
  if (!one.spectrum) return ByMember<double>(members_.size());
  const auto tails = one.spectrum->measure(state, method_->spare_modes(one.field));
  const Grid& grid = domain_.grid();
  return for_members(std::ssize(tails), [&](Index member) {
    const auto [x, y, z] = tails[member].kept.at_nyquist;
    return std::sqrt((x + y + z) / (grid.length(0) * grid.length(1) * grid.length(2)));
  });
}

void RoundingGrowth::measure(std::span<const Index> due) {
  constexpr double kFaintUpTo = 10;      // times the level or the ringing
  constexpr double kMostRinging = 1e-5;  // of the field; more would take any node for faint
  const Clock clock = control_.next().clock();
  const Bindings state{State{fields_}.bindings_in(domain_, Layout::kPrimary), clock};
  const Results sizes = kernel_.value().run({state, faint_below_.bindings()}).results();
  for (Index i = 0; i < std::ssize(watched_); ++i) {
    const ByMember<double> ringings = ringing(watched_[i], state);
    for (const Index member : due) {
      Errors& one = members_[member].errors[i];
      const double passed = clock.stage_time - members_[member].last_time;
      const double largest = sizes.of(member)[kLargest[i]];
      const double rings = std::min(ringings[member] / largest, kMostRinging);
      const double inherited = one.share * largest;
      const double grown = one.growth > 0 ? one.level * std::exp(one.growth * passed) : inherited;
      // A quadratic term turns ringing into a smooth error.
      const double fresh =
          watched_[i].spectrum ? std::fmax(epsilon(domain_.precision()), rings * rings) : 0;
      one.level = std::max(grown, fresh * largest);
      faint_below_.value(member, i) = kFaintUpTo * std::fmax(one.level, rings * largest);
    }
  }

  const Results found = kernel_.value().run({state, faint_below_.bindings()}).results();
  for (const Index member : due) {
    members_[member].last_time = clock.stage_time;
    update(members_[member], found.of(member));
  }
}

void RoundingGrowth::update(Member& member, const MemberResults& found) {
  constexpr double kFewestFaint = 0.01;  // of all points
  constexpr double kMostOverTypical = 30;
  constexpr double kGrowthBetweenLooks = 2;  // in factors of e
  constexpr double kMostSteps = 256;
  const auto points = static_cast<double>(domain_.grid().whole().points());
  double fastest = 0;
  for (Index i = 0; i < std::ssize(watched_); ++i) {
    Errors& one = member.errors[i];
    const double faint = found[kFaintPoints[i]];
    one.growth = faint > std::max(kFewestFaint * points, 2.0) ? found[kFastestGrowth[i]] : 0;
    one.share = 0;
    if (one.growth == 0) continue;
    one.level =
        std::min(one.level, kMostOverTypical * std::exp(found[kSumOfLogarithms[i]] / faint));
    one.share = std::min(one.level / found[kLargest[i]], 1.0);
    one.worst = std::max(one.worst, one.share);
    fastest = std::max(fastest, one.growth);
  }
  const double wait = fastest > 0 ? kGrowthBetweenLooks / fastest : kNever;
  const double steps = is_adaptive_ ? kMostSteps : wait / control_.next().dt();
  member.due_step = control_.step() + static_cast<Index>(std::clamp(steps, 1.0, kMostSteps));
  member.due_time = is_adaptive_ ? control_.position() + wait : kNever;
}

void RoundingGrowth::load_levels(std::span<const Numbers> memories) {
  for (std::size_t i = 0; i < watched_.size(); ++i) {
    const std::string key = key_of_share(watched_[i].name);
    for (std::size_t member = 0; member < memories.size(); ++member) {
      if (const auto found = memories[member].find(key); found != memories[member].end())
        members_[member].errors[i].share = found->second;
    }
  }
}

void RoundingGrowth::save_levels(std::span<Numbers> memories) const {
  for (std::size_t i = 0; i < watched_.size(); ++i) {
    const std::string key = key_of_share(watched_[i].name);
    for (std::size_t member = 0; member < memories.size(); ++member)
      memories[member][key] = members_[member].errors[i].share;
  }
}

std::vector<Finding> RoundingGrowth::findings(Index member) const {
  std::vector<Finding> all;
  all.reserve(watched_.size());
  for (const Watched& one : watched_) {
    const double worst = members_[member].errors[all.size()].worst;
    all.push_back(
        {Check::kSpectralTail, worst,
         fmt::format("the rounding errors of the transforms have grown to about {:.1g} of "
                     "the largest {}, in a region where {} is near an unstable state. "
                     "No dt or grid cures this. Use method = \"stencil\"{}, which keeps "
                     "such a state exact",
                     worst, one.name, one.name, one.spectrum ? "" : " in the earlier stages too")});
  }
  return all;
}

RestartState RoundingGrowth::restart_state() {
  RestartState state;
  for (Member& member : members_) {
    state.add_member({{"rounding_due_step", &member.due_step},
                      {"rounding_due_time", &member.due_time},
                      {"rounding_time", &member.last_time}});
    for (std::size_t i = 0; Errors & one : member.errors) {
      const std::string& name = watched_[i++].name;
      state.add_member({{name + ".rounding_level", &one.level},
                        {name + ".rounding_share", &one.share},
                        {name + ".rounding_growth", &one.growth},
                        {name + ".rounding_worst", &one.worst}});
    }
  }
  return state.made_optional();
}

}  // namespace quench::equations

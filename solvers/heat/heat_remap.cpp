#include "solvers/heat/heat_remap.hpp"

#include <cmath>

#include "solvers/exec/grid_kernel.hpp"
#include "solvers/heat/balance/enthalpy.hpp"
#include "solvers/heat/core/cell_geometry.hpp"
#include "solvers/stage/host_transfer.hpp"

namespace quench::heat {

namespace {

constexpr const char* kShareOfSpan = "share_of_span";

// The heat of a cell in any state, as placed formulas of the deck's fields.
class CellHeat {
 public:
  CellHeat(const HeatOnGrid& state, const Expr& base)
      : state_(state), held_(heat_content(cells_, state.model, base)) {}

  [[nodiscard]] const Enthalpy& enthalpy() const { return enthalpy_; }
  [[nodiscard]] const Expr& held() const { return held_; }
  // At a sharp melting point, `liquid` says how much has melted.
  [[nodiscard]] Expr at(const Expr& temperature, double liquid) const {
    return in_state(temperature, enthalpy_.liquid_at(temperature, liquid));
  }
  [[nodiscard]] Expr at_enthalpy(const Expr& u) const {
    return in_state(enthalpy_.temperature(u), enthalpy_.liquid_fraction(u));
  }
  [[nodiscard]] Expr resolved(const Expr& formula) const {
    return resolver(state_.problem.variables())(formula);
  }
  // Collective. The integral over the part.
  [[nodiscard]] double integral(const Expr& density, const Bindings& bindings) const {
    return only(integrals(density, bindings));
  }
  [[nodiscard]] ByMember<double> integrals(const Expr& density, const Bindings& bindings) const {
    constexpr ResultName kHeat{"heat"};
    const Expr term = resolved(density) * CellGeometry(cells_).volume();
    const KernelSpec spec{"heat_content", {}, within(state_.model.inside(), {sum_of(kHeat, term)})};
    return GridKernel(state_.domain, spec)
        .run(bindings)
        .results()
        .each([&](const MemberResults& own) { return own[kHeat] * cells_.grid().cell_volume(); });
  }

 private:
  [[nodiscard]] Expr in_state(const Expr& temperature, const Expr& liquid) const {
    return with(with(held_, kTemperature, temperature), kLiquidFraction, liquid);
  }

  const HeatOnGrid& state_;
  CellCoordinates cells_{state_.domain.grid(), state_.stage.boundaries};
  CoefficientCache no_cache_ = CoefficientCache::none(state_.domain);
  Enthalpy enthalpy_{cells_, state_.model, 0, no_cache_};
  Expr held_;
};

// A sum without the digits that depend on its order, and so on the number of ranks.
double without_noise(double sum, const Numbers& numbers) {
  const double quantum = numbers.at("quantum");
  return quantum > 0 ? std::round(sum / quantum) * quantum : 0;
}

class HeatRemap {
 public:
  HeatRemap(const HeatOnGrid& state, const Numbers& numbers, const Handover::Remap& remap)
      : state_(state), numbers_(numbers) {
    state.domain.reserve_fields(state.problem.state_count() + FieldCount{kArrays, 0});
    arrays_ = state.domain.make_fields(kArrays, false);
    const auto read = [&](int array, const std::string& name, Handover::Rule rule) {
      ArrayFile file;
      state.domain.ranks().run_or_fail_together([&] { file = remap(name, rule); });
      read_field(state.domain, file, arrays_[array]);
    };
    read(kHeat, kShareOfSpan, Handover::Rule::kWeightedMean);
    read(kMisfit, Handover::kWeight, Handover::Rule::kMean);
    read(kLow, kFieldNames[kTemperature], Handover::Rule::kLowest);
    read(kHigh, kFieldNames[kTemperature], Handover::Rule::kHighest);
  }

  // heat = heat(coldest) + share * span, within the bounds. The misfit is 0 where the two grids
  // agree on the span and the bounds do not act, and at most 1.
  void place() {
    const Expr own = clamp(Expr::variable(kTemperature), coldest_, hottest_);
    const auto bound = [&](int array) {
      return select(equal(at(array), at(array)), at(array), own);
    };
    const Expr least = heat_.at(coldest_, 0);
    const Expr span = heat_.at(hottest_, 1) - least;
    const Expr wanted = least + at(kHeat) * span;
    const Expr heat = clamp(wanted, heat_.at(bound(kLow), 0), heat_.at(bound(kHigh), 1));
    const Expr misfit = (abs(span - at(kMisfit)) + abs(heat - wanted)) / span;
    set({{kHeat, heat},
         {kMisfit, select(less(0, span), min(misfit, 1), 0)},
         {kLow, bound(kLow)},
         {kHigh, bound(kHigh)}});
  }

  // Each cell moves towards its bound by the same share of its room. Only what the cells with a
  // misfit cannot take goes to others, and only what no local bound allows widens the bounds.
  void spread_leftover() {
    if (spread(at(kMisfit)) || spread(less(1e-3, at(kMisfit))) || spread(1)) return;
    set({{kLow, coldest_}, {kHigh, hottest_}});
    spread(1);
  }

  // Solves heat(u) = heat for the enthalpy u, by bisection and a last secant.
  void set_state() {
    constexpr int kBisections = 24;
    const Enthalpy& enthalpy = heat_.enthalpy();
    set({{kLow, enthalpy.encode(at(kLow), 0)}, {kHigh, enthalpy.encode(at(kHigh), 1)}});
    if (capacity_for_theta(state_.model).uses().data) {
      const Expr middle = (at(kLow) + at(kHigh)) / 2;
      const Expr is_below = less(heat_.at_enthalpy(middle), at(kHeat));
      set({{kLow, select(is_below, middle, at(kLow))},
           {kHigh, select(is_below, at(kHigh), middle)}},
          kBisections);
    }
    const Expr least = heat_.at_enthalpy(at(kLow));
    const Expr rise = heat_.at_enthalpy(at(kHigh)) - least;
    const Expr share = select(less(0, rise), clamp((at(kHeat) - least) / rise, 0, 1), 0.5);
    const Expr u = at(kLow) + share * (at(kHigh) - at(kLow));
    KernelSpec spec{"set_remapped_state"};
    for (Index field = 0; const VariableId id : state_.problem.stored_variables()) {
      const Expr own = Expr::variable(id);
      Expr value = own;
      if (id == kTemperature) value = clamp(enthalpy.temperature(u), coldest_, hottest_);
      if (id == kLiquidFraction) value = enthalpy.liquid_fraction(u);
      spec.outputs.push_back(
          {kState[field++], heat_.resolved(select(state_.model.inside(), value, own))});
    }
    GridKernel(state_.domain, spec).run(bindings());
  }

 private:
  // kLow and kHigh bound the temperature, and at last the enthalpy.
  enum Array : std::uint8_t { kHeat, kMisfit, kLow, kHigh, kArrays };
  static constexpr std::array kArguments{
      ArrayArg::field("heat", kReal), ArrayArg::field("misfit", kReal),
      ArrayArg::field("low", kReal), ArrayArg::field("high", kReal)};

  static Expr at(int array) { return kArguments.at(array).re(); }

  Bindings bindings() {
    return {{kState, state_.fields},
            {kArguments[kHeat], arrays_[kHeat]},
            {kArguments[kMisfit], arrays_[kMisfit]},
            {kArguments[kLow], arrays_[kLow]},
            {kArguments[kHigh], arrays_[kHigh]}};
  }

  void set(const std::vector<std::pair<Array, Expr>>& values, int times = 1) {
    KernelSpec spec{"remap_heat"};
    for (const auto& [array, value] : values)
      spec.outputs.push_back({kArguments.at(array), heat_.resolved(value)});
    GridKernel kernel(state_.domain, spec);
    for (int i = 0; i < times; ++i) kernel.run(bindings());
  }

  // Shares the leftover heat among the cells by `weight`, within their bounds. Says whether they
  // could take all of it.
  bool spread(const Expr& weight) {
    const double leftover =
        without_noise(numbers_.at("heat") - heat_.integral(at(kHeat), bindings()), numbers_);
    if (leftover == 0) return true;
    const Expr bound = leftover > 0 ? heat_.at(at(kHigh), 1) : heat_.at(at(kLow), 0);
    const Expr room = weight * (bound - at(kHeat));
    const double share = leftover / without_noise(heat_.integral(room, bindings()), numbers_);
    if (!(share > 0) || std::isinf(share)) return false;
    set({{kHeat, at(kHeat) + std::min(share, 1.0) * room}});
    return share <= 1;
  }

  const HeatOnGrid& state_;
  const Numbers& numbers_;
  double coldest_ = numbers_.at("coldest");
  double hottest_ = numbers_.at("hottest");
  CellHeat heat_{state_, numbers_.at("base")};
  std::vector<Field> arrays_;
};

}  // namespace

// The mean is rounded to a float, which makes it the same on any number of ranks.
ByMember<double> base_temperatures(const HeatOnGrid& state) {
  constexpr ResultName kSum{"sum"};
  constexpr ResultName kCount{"count"};
  const KernelSpec spec{
      "mean_temperature",
      {},
      within(state.model.inside(), {sum_of(kSum, kState.re()), sum_of(kCount, 1)})};
  const Results sums = GridKernel(state.domain, spec).run({{kState, state.fields}}).results();
  return sums.each([&](const MemberResults& own) -> double {
    return static_cast<float>(own[kSum] / own[kCount]);
  });
}

ByMember<double> heat_above(const HeatOnGrid& state, const Expr& base) {
  const CellHeat heat(state, base);
  return heat.integrals(heat.held(), {{kState, state.fields}});
}

Handover hand_over_heat(const HeatOnGrid& state) {
  constexpr ResultName kColdest{"coldest"};
  constexpr ResultName kHottest{"hottest"};
  constexpr int kBitsOfSums = 38;
  const Expr& inside = state.model.inside();
  const Bindings fields{{kState, state.fields}};
  const KernelSpec spec{
      "range_of_temperature",
      {},
      within(inside, {min_of(kColdest, kState.re()), max_of(kHottest, kState.re())})};
  const Results range = GridKernel(state.domain, spec).run(fields).results();
  const double base = std::clamp(only(base_temperatures(state)), range[kColdest], range[kHottest]);
  const CellHeat heat(state, base);
  const Expr least = heat.at(range[kColdest], 0);
  const Expr span = heat.at(range[kHottest], 1) - least;
  const double size = heat.integral(abs(least) + span, fields);
  if (!std::isfinite(size)) return {};
  const Expr has_span = select(inside, less(0, span), 0);
  return {{{kShareOfSpan, {select(has_span, (heat.held() - least) / span, 0), ""}},
           {Handover::kWeight, {select(has_span, span, 0), ""}}},
          {{"base", base},
           {"coldest", range[kColdest]},
           {"hottest", range[kHottest]},
           {"heat", heat.integral(heat.held(), fields)},
           {"quantum", size > 0 ? std::ldexp(1.0, std::ilogb(size) - kBitsOfSums) : 0}}};
}

void take_over_heat(const HeatOnGrid& state, const Numbers& numbers, const Handover::Remap& remap,
                    bool keeps_total) {
  HeatRemap heat_remap(state, numbers, remap);
  heat_remap.place();
  if (keeps_total) heat_remap.spread_leftover();
  heat_remap.set_state();
}

double heat_gained(const HeatOnGrid& state, const Numbers& numbers) {
  return without_noise(only(heat_above(state, numbers.at("base"))) - numbers.at("heat"), numbers);
}

}  // namespace quench::heat

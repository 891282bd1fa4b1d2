#include "solvers/integrators/etdrk4.hpp"

#include <utility>

#include "solvers/integrators/compensated_sum.hpp"
#include "solvers/stage/white_noise.hpp"

namespace quench {

namespace {

// A field's kernels read the whole state, and these arrays of the field's own.
constexpr ArrayArg kNext = ArrayArg::field("next", kComplex);  // at the points
constexpr ArrayArg kModes = ArrayArg::field("modes", kComplex);
constexpr ArrayArg kInTransit = ArrayArg::field("in_transit", kComplex);
constexpr ArrayArg kRates = ArrayArg::field("rate", kComplex);  // N(v), N(a) and N(b)
constexpr ArrayArg kPartialSum = ArrayArg::field("partial_sum", kComplex);
constexpr ArrayArg kNoiseModes = ArrayArg::field("noise_modes", kComplex);
constexpr ArrayArg kRemainder = ArrayArg::field("remainder", kComplex);

// The modes after a stage whose N is `latest`: a, b, c or v' of the header. With `gives_change`,
// the last stage gives only what the step adds.
Value stepped(const Etdrk4Plan::OfField& plan, int stage, const Value& latest, bool gives_change) {
  const Value v = kModes.value();
  const Value& half = plan.half_step;
  const Value linear = stage == 3 && gives_change ? plan.change * v : half * (half * v);
  if (plan.rest.empty()) return stage < 2 ? half * v : linear;
  const auto rate = [](int of_stage) { return kRates[of_stage].value(); };
  const Value& gain = plan.half_gain;
  if (stage < 2) return half * v + gain * latest;
  if (stage == 2) return half * (half * v + gain * rate(0)) + gain * (2.0 * latest - rate(0));
  return linear + plan.of_first * rate(0) + plan.of_middle * (rate(1) + rate(2)) +
         plan.of_last * latest;
}

// The field at the point, as a pipeline carries it after its last inverse transform.
Value arrived(const Etdrk4Plan::OfField& plan) {
  return plan.series.alternated(plan.complex ? Value::carried() : Value::carried().re);
}

void store_arrived(SpectralPipeline& pipeline, const Etdrk4Plan::OfField& plan) {
  pipeline.carry({arrived(plan)}, {kNext.as(plan.stored_complex)}).store();
}

// Replaces the loads of the state by that value of its only field.
Value with_state(const Value& formula, const Value& field) {
  return formula.each_part(Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (!kState.is_loaded_by(node)) return std::nullopt;
    return node.leaf().re_or_im == 0 ? field.re : field.im;
  }));
}

// u += change + remainder
KernelSpec adding_change(bool complex, int field) {
  const ArrayArg u = kState.as(complex)[field];
  const ArrayArg remainder = kRemainder.as(complex);
  const CompensatedSum added =
      compensated_sum(u.value(), kNext.as(complex).value() + remainder.value());
  return {"etdrk4_add_change", {{u, added.sum}, {remainder, added.remainder}}};
}

}  // namespace

Etdrk4::Etdrk4(Domain& domain, const Stage& stage, const SemiDiscreteSystem& system)
    : domain_(domain), plan_(domain, stage, system) {
  if (const std::optional<Mesh>& mesh = plan_.half_spectrum) {
    half_spectrum_ = std::make_unique<Domain>(domain, mesh->grid(), mesh->split());
    half_spectrum_->reserve_fields(plan_.arrays_of_modes(true));
  }
  for (int field = 0; field < std::ssize(plan_.of_fields); ++field)
    work_.push_back(make_work(field));
  plan_.operators.prepare(domain);
  plan_.operators_of_noise.prepare(domain);
  plan_.cache.fill(domain);
}

SpectralPipeline Etdrk4::make_pipeline(int field) const {
  SpectralPipeline pipeline(domain_, "etdrk4", &plan_.cache);
  pipeline.keep_modes_in(spectrum(field));
  return pipeline;
}

Etdrk4::FieldWork Etdrk4::make_work(int field) {
  const Etdrk4Plan::OfField& plan = plan_.of_fields[field];
  const Series& series = plan.series;
  Domain& modes = spectrum(field);
  FieldWork work{modes.make_field(kComplex), modes.make_field(kComplex),
                 modes.make_fields(plan.kept_rates(), kComplex),
                 modes.make_fields(static_cast<int>(plan.stored.size()), kComplex)};
  if (plan.has_partial_sum()) work.partial_sum = modes.make_field(kComplex);

  SpectralPipeline& find_modes = work.find_modes.emplace(make_pipeline(field));
  find_modes.carry({series.alternated(kState.as(plan.stored_complex)[field].value())}, {kModes});
  series.forward(find_modes, series.axes());
  find_modes.multiply({series.normalisation()}).store().end();
  if (series.is_dealiased || series.without_nyquist != 0) {
    SpectralPipeline& truncate = work.truncate.emplace(make_pipeline(field));
    truncate.carry({kModes.value() * series.multiplicity()}, {kInTransit});
    series.inverse(truncate, series.axes());
    store_arrived(truncate, plan);
    truncate.end();
  }
  if (!plan.noise.empty()) {
    work.noise = modes.make_field(kComplex);
    work.draw_noise = prepare_noise(field);
  }
  for (int stage = 0; stage < kStages; ++stage) prepare_stage(field, stage, work);

  if (plan_.compensates) {
    work.stage = domain_.make_field(plan.stored_complex);
    work.add_change.emplace(domain_, adding_change(plan.stored_complex, field));
  }
  KernelSpec filling{"etdrk4_weights"};
  for (const Value& weights : plan.stored)
    filling.outputs.push_back({Etdrk4Plan::kWeights[std::ssize(filling.outputs)], weights});
  work.fill_weights.emplace(modes, filling);
  return work;
}

SpectralPipeline Etdrk4::prepare_noise(int field) const {
  const Etdrk4Plan::OfField& plan = plan_.of_fields[field];
  const Series& series = plan.series;
  SpectralPipeline pipeline = make_pipeline(field);
  for (const LinearSplit::Term& term : plan.noise) {
    pipeline.carry({series.alternated(plan.complex ? term.inner : term.inner.re)}, {kInTransit});
    series.forward(pipeline, series.axes());
    Value sum = Value::carried() * symbol_of(term.outer, series.wave_vector()) *
                (plan.of_noise * series.normalisation());
    if (&term != &plan.noise.front()) sum = sum + kNoiseModes.value();
    pipeline.carry({sum}, {kNoiseModes}).store().end();
  }
  return pipeline;
}

bool Etdrk4::joins_stages() const {
  return plan_.of_fields.size() == 1 && plan_.of_fields.front().is_read && plan_.operators.empty();
}

void Etdrk4::prepare_stage(int field, int stage, FieldWork& work) const {
  const Etdrk4Plan::OfField& plan = plan_.of_fields[field];
  SpectralPipeline& gather = work.gather.emplace_back(make_pipeline(field));
  SpectralPipeline& update = work.update.emplace_back(make_pipeline(field));
  if (plan.rest.empty()) {
    if (plan.is_read || stage == kStages - 1) append_update(update, field, stage);
    return;
  }
  if (plan_.of_fields.size() == 1) {
    append_rest(update, field, stage);
  } else {
    append_rest(gather, field, stage);
    gather.store().end();
    update.load({kInTransit});
  }
  append_update(update, field, stage);
}

void Etdrk4::append_rest(SpectralPipeline& pipeline, int field, int stage) const {
  const Etdrk4Plan::OfField& plan = plan_.of_fields[field];
  const Series& series = plan.series;
  const std::vector<int> axes = series.axes();
  for (const LinearSplit::Term& term : plan.rest) {
    const bool is_first = &term == &plan.rest.front();
    Value inner = term.inner;
    if (is_first && stage > 0 && joins_stages()) {
      series.inverse(pipeline.load({kInTransit}), std::span(axes).first(1));
      if (plan.has_partial_sum()) store_arrived(pipeline, plan);
      inner = with_state(inner, plan.has_partial_sum() ? Value::carried() : arrived(plan));
    }
    pipeline.carry({series.alternated(plan.complex ? inner : inner.re)}, {kInTransit});
    if (&term == &plan.rest.back()) break;
    series.forward(pipeline, axes);
    const Value modes = Value::carried() * symbol_of(term.outer, series.wave_vector());
    pipeline.carry({is_first ? modes : modes + kPartialSum.value()}, {kPartialSum}).store().end();
  }
  series.forward(pipeline, std::span(axes).first(axes.size() - 1));
}

void Etdrk4::append_update(SpectralPipeline& pipeline, int field, int stage) const {
  const Etdrk4Plan::OfField& plan = plan_.of_fields[field];
  const Series& series = plan.series;
  const std::vector<int> axes = series.axes();
  const bool is_last = stage == kStages - 1;
  if (!plan.rest.empty()) {
    series.forward(pipeline, std::span(axes).last(1));
    Value rate = Value::carried() * symbol_of(plan.rest.back().outer, series.wave_vector());
    if (plan.has_partial_sum()) rate = rate + kPartialSum.value();
    pipeline.carry({rate * series.normalisation()}, {kRates[stage]});
    if (!is_last) pipeline.store();
  }
  if (is_last || plan.is_read) {
    Value next = stepped(plan, stage, Value::carried(), plan_.compensates);
    if (!plan.noise.empty()) next = next + kNoiseModes.value() * (stage < 2 ? 0.5 : 1);
    pipeline.carry({next * series.multiplicity()}, {kInTransit});
    if (!is_last && joins_stages()) {
      series.inverse(pipeline, std::span(axes).subspan(1));
      pipeline.store();
    } else {
      series.inverse(pipeline, axes);
      store_arrived(pipeline, plan);
    }
  }
  pipeline.end();
}

void Etdrk4::set_dt(double dt) {
  if (std::exchange(dt_, dt) == dt) return;
  for (FieldWork& work : work_)
    work.fill_weights.value().run({{Etdrk4Plan::kWeights, pointers(work.weights)}, {kDt, dt}});
}

std::vector<Bindings> Etdrk4::bindings(const FieldSet& read, const FieldSet& written) {
  std::vector<Bindings> by_field;
  by_field.reserve(work_.size());
  for (FieldWork& work : work_) {
    by_field.push_back({{kInTransit, work.in_transit},
                        {kModes, work.modes},
                        {kRates, pointers(work.rates)},
                        {Etdrk4Plan::kWeights, pointers(work.weights)},
                        {kPartialSum, work.partial_sum},
                        {kNoiseModes, work.noise},
                        {kNext, written[by_field.size()]},
                        {kDt, dt_},
                        {kState, read},
                        {kDerived, pointers(derived_)}});
  }
  return by_field;
}

void Etdrk4::run_stage(int stage, const std::vector<Bindings>& arrays, const Clock& clock) {
  Bindings scalars(clock);
  if (!plan_.operators.empty()) scalars.add(plan_.operators.run({arrays.front(), clock}));
  for (std::size_t field = 0; field < work_.size() && work_.size() > 1; ++field)
    work_[field].gather[stage].run({arrays[field], scalars}, &work_[field].update[stage]);
  for (std::size_t field = 0; field < work_.size(); ++field) {
    std::vector<SpectralPipeline>& updates = work_[field].update;
    const bool goes_on = stage + 1 < kStages && joins_stages();
    updates[stage].run({arrays[field], scalars}, goes_on ? &updates[stage + 1] : nullptr);
  }
}

// The noise's factors see the state at the step's start, and the time at its middle.
void Etdrk4::draw_noise(const std::vector<Bindings>& arrays, const Steps& next) {
  Bindings scalars{next.clock(0.5), noise_of_step(*next.stage, next.number, next.dt())};
  scalars.add(plan_.operators_of_noise.run({arrays.front(), scalars}));
  for (std::size_t field = 0; FieldWork & work : work_) {
    if (work.draw_noise) work.draw_noise->run({arrays[field], scalars});
    ++field;
  }
}

void Etdrk4::advance(const FieldSet& u, const FieldSet& remainders, const Steps& steps,
                     Index count) {
  constexpr std::array<double, kStages> kTimes{0, 0.5, 0.5, 1};
  set_dt(steps.dt());
  if (steps.number == 0) {
    for (std::size_t field = 0; const Bindings& arrays : bindings(u, u)) {
      FieldWork& work = work_[field++];
      if (!work.truncate) continue;
      work.find_modes.value().run(arrays);
      work.truncate->run(arrays);
    }
  }
  FieldSet stages = u;
  for (std::size_t field = 0; field < remainders.size(); ++field)
    stages[field] = &work_[field].stage;
  const std::vector<Bindings> first = bindings(u, stages);
  const std::vector<Bindings> later = bindings(stages, stages);
  for (Index step = 0; step < count; ++step) {
    for (std::size_t field = 0; field < u.size(); ++field)
      work_[field].find_modes.value().run(first[field]);
    if (steps.stage->has_white_noise) draw_noise(first, steps.after(step));
    for (int stage = 0; stage < kStages; ++stage) {
      run_stage(stage, stage == 0 ? first : later,
                steps.clock(static_cast<double>(step) + kTimes[stage]));
    }
    for (std::size_t field = 0; field < remainders.size(); ++field)
      work_[field].add_change.value().run({first[field], {kRemainder, remainders[field]}});
  }
}

}  // namespace quench

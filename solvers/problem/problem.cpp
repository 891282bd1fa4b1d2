#include "solvers/problem/problem.hpp"

#include <fmt/format.h>

#include <utility>

#include "solvers/observe/vortices/finder.hpp"
#include "solvers/operators/seams.hpp"
#include "solvers/problem/derived_fields.hpp"
#include "solvers/problem/sampling.hpp"
#include "solvers/stage/formula_range.hpp"

namespace quench {

std::vector<bool> Problem::complex_fields() const {
  std::vector<bool> complex;
  for (const NamedFormula& field : state_fields()) complex.push_back(field.formula.value.complex);
  return complex;
}

FieldCount Problem::state_count() const {
  FieldCount count;
  for (const bool complex : complex_fields()) count = count + FieldCount::of(complex);
  return count;
}

std::vector<NamedFormula> Problem::state_datasets(std::size_t stage) const {
  std::vector<NamedFormula> all = state_fields();
  if (!stages[stage].solid_mask.is_constant())
    all.push_back({kSolidMaskDataset, {stages[stage].solid_mask, ""}});
  return all;
}

std::vector<Formula> Problem::initial_formulas() const {
  std::vector<Formula> all;
  for (const auto& [name, source] : initial) {
    if (const auto* formula = std::get_if<Formula>(&source)) all.push_back(*formula);
  }
  return all;
}

void Problem::find_smooth_starts() {
  std::vector<Formula> formulas = initial_formulas();
  ByMember<bool> is_smooth(members, true);
  for (std::size_t i = 0; i < stages.size(); ++i) {
    if (stages[i].has_white_noise || stage_model(i)->is_stochastic()) return;
    for (const NamedFormula& change : stages[i].apply) formulas.push_back(change.formula);
    for (const Expr& part : parts_of(std::exchange(formulas, {}))) {
      if (is_continuous(part, stages[i])) continue;
      const Variants variants({&part, 1});
      std::vector<bool> of_variants;
      for (const Index member : variants.first_members())
        of_variants.push_back(is_continuous(formula::of_member(member)(part), stages[i]));
      for (Index member = 0; member < members; ++member)
        is_smooth[member] = is_smooth[member] && of_variants[variants.of(member)];
    }
    const Index smooth = std::ranges::count(is_smooth, true);
    if (smooth == 0) return;
    stages[i].starts_smooth = smooth == members;
    if (smooth < members) mixed_starts_.insert(i);
  }
}

// The checks are stricter with a smooth start, so a batch cannot mix the two kinds.
bool Problem::can_batch(std::size_t stage) const {
  const Stage& own = stages[stage];
  if (own.is_stationary() || (own.is_adaptive() && own.evolves())) return false;
  if (stage == 0 && initial.empty()) return false;
  if (is_checked() && !own.checks.are_off() && mixed_starts_.contains(stage)) return false;
  const std::unique_ptr<StageModel> model = stage_model(stage);
  std::vector<Expr> formulas = parts_of(model->coefficients());
  if (draws_at_each_point(formulas) && !is_alike_in_all(formulas, draws_at_each_point))
    return false;
  for (const auto* operators : {&own.operators_in_apply, &own.operators_in_outputs})
    formulas.insert(formulas.end(), operators->begin(), operators->end());
  return std::ranges::none_of(formulas, has_scanned_ramp) && model->can_batch();
}

Decomposition Problem::split(std::size_t stage, int offered_ranks) const {
  const auto [discretization, periodic, halo] = stage_model(stage)->requirements();
  if (discretization == Discretization::kSpectral) {
    return halo == Index3{}
               ? Decomposition::in_slabs(grid(stage).points, offered_ranks)
               : Decomposition::in_padded_slabs(grid(stage).points, offered_ranks, periodic, halo);
  }
  return Decomposition::in_blocks(grid(stage).points, offered_ranks, periodic,
                                  DerivedFields::halo(*this, stage, halo));
}

FieldCount Problem::fields_needed(std::size_t stage) const {
  const Workspace workspace = stage_model(stage)->workspace();
  FieldCount for_outputs = DerivedFields::fields_needed(*this, stage);
  if (stages[stage].observables.vortices)
    for_outputs.complex += VortexFinder::work_fields(is_spectral(stage));
  return max(workspace.peak, workspace.with_state + for_outputs);
}

Index Problem::stage_bytes(std::size_t stage, const Mesh& mesh) const {
  const Mesh batch = mesh.with_members(members);
  return FieldPool::bytes_for(batch, fields_needed(stage)) + stage_model(stage)->other_bytes(batch);
}

int Problem::usable_ranks(int offered) const {
  for (std::size_t stage = 0; stage < stages.size();) {
    const int usable = split(stage, offered).ranks();
    stage = usable < offered ? 0 : stage + 1;
    offered = usable;
  }
  return offered;
}

Domain Problem::domain_on(Backend& backend, const Communicator& ranks,
                          const TransportOptions& transport, std::size_t stage) const {
  return {backend,   ranks,     grid(stage), split(stage, ranks.size()),
          precision, transport, members,     field_unit};
}

bool Problem::runs_on(const Domain& domain, std::size_t stage) const {
  return grid(stage) == domain.grid() && split(stage, domain.ranks().size()) == domain.split();
}

std::vector<Warning> Problem::warnings() const {
  std::vector<Warning> found;
  for (const Redraw& redraw : redraws_of(*this)) {
    if (!stages[redraw.stage].checks[Check::kSampling])
      found.push_back({redraw.origin, fmt::format("{} {}", redraw.origin, redraw.diagnosis)});
  }
  return found;
}

}  // namespace quench

#include "solvers/integrators/step_doubling.hpp"

#include <cmath>

namespace quench {
namespace {

constexpr ArrayArg kOriginal = ArrayArg::field("original", kReal);
constexpr ArrayArg kCopy = ArrayArg::field("copy", kReal);
constexpr ResultName kSquaredSize{"squared_size"};
constexpr ResultName kSquaredDifference{"squared_difference"};

}  // namespace

StepDoubling::StepDoubling(Domain& domain, TimeIntegrator& integrator)
    : domain_(domain), integrator_(integrator) {
  for (const Field* field : integrator.state_fields()) {
    const bool complex = field->is_complex();
    if (kernels_.contains(complex)) continue;
    const Value original = kOriginal.as(complex).value();
    const Reductions sums{
        sum_of(kSquaredSize, abs_squared(original)),
        sum_of(kSquaredDifference, abs_squared(original - kCopy.as(complex).value()))};
    kernels_.emplace(complex,
                     Kernels{{domain, KernelSpec{"copy_field", {{kCopy.as(complex), original}}}},
                             {domain, KernelSpec{"compare_steps", {}, sums}}});
  }
}

std::vector<Field> StepDoubling::copy() {
  const FieldSet fields = integrator_.carried_fields();
  std::vector<Field> copies = domain_.make_fields_like(fields);
  for (std::size_t i = 0; i < fields.size(); ++i)
    kernels_.at(fields[i]->is_complex()).copy.run({{kOriginal, fields[i]}, {kCopy, copies[i]}});
  return copies;
}

void StepDoubling::exchange(std::vector<Field>& copy) {
  for (std::size_t i = 0; Field * field : integrator_.carried_fields())
    std::swap(*field, copy[i++]);
}

StepDoubling::Trial StepDoubling::try_step(const Steps& whole) {
  Trial trial{ByMember<Differences>(domain_.members()), copy()};
  integrator_.take(whole, 1);
  integrator_.close(whole.after(1));
  exchange(trial.whole);
  integrator_.take(whole.halved(), 2);
  integrator_.close(whole.halved().after(2));
  for (std::size_t i = 0; Field * field : integrator_.state_fields()) {
    domain_.ensure_layout(*field, Layout::kPrimary);  // The layout decides how sums round.
    const Results sums = kernels_.at(field->is_complex())
                             .compare.run({{kOriginal, field}, {kCopy, trial.whole[i++]}})
                             .results();
    for (Index member = 0; member < sums.members; ++member) {
      const MemberResults own = sums.of(member);
      trial.differences[member].push_back(
          {std::sqrt(own[kSquaredSize]), std::sqrt(own[kSquaredDifference])});
    }
  }
  return trial;
}

}  // namespace quench

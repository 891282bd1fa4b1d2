#include "solvers/exec/kernel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace quench {

void Results::add(const Results& more) {
  members = more.members;
  names.insert(names.end(), more.names.begin(), more.names.end());
  values.insert(values.end(), more.values.begin(), more.values.end());
  ops.insert(ops.end(), more.ops.begin(), more.ops.end());
}

void reduce_together(const Communicator& ranks, std::span<Results> shares) {
  if (ranks.size() == 1) return;
  Results all;
  for (const Results& share : shares) all.add(share);
  all = all.over(ranks);
  for (auto next = all.values.begin(); Results & share : shares) {
    for (double& value : share.values) value = *next++;
  }
}

double MemberResults::operator[](const ResultName& name) const {
  std::optional<double> total;
  for (Index i = 0; i < std::ssize(batch.names); ++i) {
    if (batch.names[i] != name) continue;
    const double value = batch.values[i * batch.members + member];
    total = total ? *total + value : value;
  }
  if (total) return *total;
  throw std::logic_error(fmt::format("no reduction is named {}[{}]", name.text, name.index));
}

Kernel::Kernel(Domain& domain, const KernelSpec& spec) : domain_(&domain), signature_(domain) {
  note_reductions(spec.reductions);
  PointwiseSpec lowered = signature_.lower(spec);
  members_ = lowered.members;
  lowered_ = StencilSpec{lowered};
  const std::vector<Reduction> all = std::move(lowered.reductions);
  for (std::span rest(all); !rest.empty() || (operations_.empty() && !lowered.outputs.empty());) {
    if (!operations_.empty() && !lowered.outputs.empty())
      throw std::length_error("a kernel with outputs has too many reductions");
    const std::span batch = rest.first(std::min(rest.size(), kMaxReductions));
    lowered.reductions.assign(batch.begin(), batch.end());
    operations_.push_back(domain.backend().prepare(lowered));
    rest = rest.subspan(batch.size());
  }
}

Kernel::Kernel(Domain& domain, const StencilKernelSpec& spec)
    : domain_(&domain), signature_(domain) {
  note_reductions(spec.map.reductions);
  operations_.push_back(
      domain.backend().prepare(lowered_.emplace<StencilSpec>(signature_.lower(spec))));
}

Kernel::Kernel(Domain& domain, const SweepKernelSpec& spec)
    : domain_(&domain), signature_(domain), names_(spec.results), ops_(spec.sweep.reduce_ops()) {
  operations_.push_back(
      domain.backend().prepare(lowered_.emplace<SweepSpec>(signature_.lower(spec))));
}

void Kernel::note_reductions(const Reductions& reductions) {
  for (const auto& [name, op, term] : reductions) {
    names_.push_back(name);
    ops_.push_back(op);
  }
}

Kernel& Kernel::run_on(const Block& part, const Bindings& bindings, Layout layout,
                       const Block& readable, AxisSet wraps, Index repetitions) {
  signature_.resolve(bindings, part, layout, values_);
  is_reduced_ = false;
  Block block = part;
  if (const SweepSpec* const sweep = std::get_if<SweepSpec>(&lowered_))
    block.first[sweep->axis] = 0;
  for (const std::unique_ptr<Operation>& operation : operations_)
    operation->run({block, values_.arrays, values_.scalars, readable, wraps, repetitions});
  return *this;
}

void Kernel::count_work(Index points) {
  std::optional<Workload>& done = domain_->work_done();
  if (!done) return;
  const AxisSet axes = domain_->grid().long_axes();
  const SweepSpec* const sweep = std::get_if<SweepSpec>(&lowered_);
  done->add(sweep != nullptr ? workload_of({sweep, 1}, axes) : workload_of(lowered_stencil(), axes),
            points * members_);
}

std::vector<double> Kernel::local_values() const {
  std::vector<double> values;
  values.reserve(names_.size() * members_);
  for (const std::unique_ptr<Operation>& operation : operations_) {
    const std::vector<double> by_member = operation->results();
    const Index count = std::ssize(by_member) / members_;
    for (Index i = 0; i < count; ++i) {
      for (Index member = 0; member < members_; ++member)
        values.push_back(by_member[member * count + i]);
    }
  }
  return values;
}

View Kernel::result_on_device(const ResultName& name) {
  const auto number = static_cast<std::size_t>(std::ranges::find(names_, name) - names_.begin());
  if (number == names_.size()) throw std::logic_error("a kernel lacks the wanted reduction");
  if (domain_->ranks().size() == 1)
    return operations_[number / kMaxReductions]->result_on_device(number % kMaxReductions);
  constexpr Index kBytes = sizeof(double);
  const Index bytes = std::ssize(names_) * kBytes;
  if (!reduced_on_device_) reduced_on_device_ = domain_->backend().allocate(bytes);
  if (!std::exchange(is_reduced_, true)) {
    reduced_ = results().values;  // which waits for the last copy too
    domain_->backend().copy(reduced_on_device_.get(), std::as_bytes(std::span(reduced_)).data(),
                            bytes);
  }
  return {reduced_on_device_.get() + number * kBytes, {}, kBytes};
}

}  // namespace quench

// A compiled kernel with named arguments, which runs on any part of this rank's block. GridKernel
// and StencilKernel add the communication that a run on the whole grid needs.
#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "solvers/base/members.hpp"
#include "solvers/exec/signature.hpp"
#include "solvers/fields/domain.hpp"

namespace quench {

struct Results;

// One member's results. It refers to those of the batch.
struct MemberResults {
  const Results& batch;
  Index member;

  // Sums that share a name, such as one from each sweep of a pipeline, are added up.
  double operator[](const ResultName& name) const;
};

// The results of a kernel's reductions, by name. Each member of a batch has its own.
struct Results {
  std::vector<ResultName> names;
  std::vector<double> values;  // by name, and then by member
  std::vector<ReduceOp> ops{};
  Index members = 1;

  void add(const Results& more);

  // Collective. Reduces this rank's shares over all ranks, in one message.
  [[nodiscard]] Results over(const Communicator& ranks) const {
    if (values.empty() || ranks.size() == 1) return *this;
    return {names, ranks.allreduce(values, ops), ops};
  }

  [[nodiscard]] MemberResults of(Index member) const { return {*this, member}; }
  // What `interpret` makes of each member's results.
  template <class Interpret>
  [[nodiscard]] auto each(Interpret interpret) const {
    return for_members(members, [&](Index member) { return interpret(of(member)); });
  }
  [[nodiscard]] ByMember<double> all(const ResultName& name) const {
    return each([&](const MemberResults& own) { return own[name]; });
  }

  // The result of a batch of one. Throws a logic_error for a larger batch.
  double operator[](const ResultName& name) const {
    require_one_member(members);
    return of(0)[name];
  }
};

// Collective. Results::over() for each of them, still in one message.
void reduce_together(const Communicator& ranks, std::span<Results> shares);

class Kernel {
 public:
  Kernel(Domain& domain, const KernelSpec& spec);
  // A stencil with no wrapping and no halo exchange.
  Kernel(Domain& domain, const StencilKernelSpec& spec);
  Kernel(Domain& domain, const SweepKernelSpec& spec);

  // Not collective. The fields that the kernel reads must be in that layout. For the
  // last three arguments, see Launch.
  Kernel& run_on(const Block& part, const Bindings& bindings, Layout layout = Layout::kPrimary,
                 const Block& readable = {}, AxisSet wraps = 0, Index repetitions = 1);

  [[nodiscard]] bool reduces() const { return !ops_.empty(); }
  // The reductions of the last run, over this rank's points. Waits for the device.
  [[nodiscard]] Results local_results() const { return {names_, local_values(), ops_, members_}; }
  // Collective. The reductions of the last run, over all ranks. Waits for the device.
  [[nodiscard]] Results results() const {
    return reduces() ? local_results().over(domain_->ranks()) : Results{{}, {}, {}, members_};
  }
  // Collective. One reduction over all ranks, for binding to an ArrayArg::device_scalar of a later
  // kernel. On one rank the host neither sees it nor waits. On several, the first call after a run
  // reduces them all.
  [[nodiscard]] View result_on_device(const ResultName& name);

 protected:
  [[nodiscard]] Domain& domain() const { return *domain_; }
  [[nodiscard]] const Signature& signature() const { return signature_; }
  [[nodiscard]] const StencilSpec& lowered_stencil() const {
    return std::get<StencilSpec>(lowered_);
  }
  [[nodiscard]] bool can_wrap() const { return operations_.front()->can_wrap(); }
  // Adds a run on so many points to the domain's count of work.
  void count_work(Index points);

 private:
  void note_reductions(const Reductions& reductions);
  [[nodiscard]] std::vector<double> local_values() const;

  Domain* domain_;
  Index members_ = domain_->members();  // those that a launch covers
  Signature signature_;
  Signature::Values values_;
  std::vector<ResultName> names_;
  std::vector<ReduceOp> ops_;
  std::variant<StencilSpec, SweepSpec> lowered_;
  // There are several operations if one cannot hold all the reductions.
  std::vector<std::unique_ptr<Operation>> operations_;
  // The last run's reductions over all ranks, once result_on_device() has asked for them.
  std::vector<double> reduced_;
  Buffer reduced_on_device_;
  bool is_reduced_ = false;
};

}  // namespace quench

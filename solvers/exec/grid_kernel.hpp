// A map or a sweep over the whole grid. It transposes its fields or fills their halos when it must,
// so solvers are written as if there were one rank.
#pragma once

#include <optional>

#include "solvers/exec/kernel.hpp"

namespace quench {

class GridKernel : public Kernel {
 public:
  // A sweep along the axis that both layouts hold whole may store its field here, and not in place.
  static constexpr ArrayArg kDestination = ArrayArg::field("destination", kComplex);

  GridKernel(Domain& domain, const KernelSpec& spec) : Kernel(domain, spec) {}
  GridKernel(Domain& domain, const SweepKernelSpec& spec);

  // Collective. A kernel that can work in either layout takes that of the first bound field that it
  // reads. The layout decides the order of its sums. For `repetitions`, see SweepSpec::repeats.
  GridKernel& run(const Bindings& bindings, Index repetitions = 1);

  // Collective, for a sweep of one field that `next` follows. If `next` needs the other layout, the
  // sweep goes in chunks, each of which leaves as soon as it is done. One that stores to
  // kDestination writes straight into the other layout, so the transpose needs no copy.
  void run_before(const GridKernel& next, const ArgName& field, const Bindings& bindings);

  // Not collective. Runs on a part of this rank's block, and counts that work.
  void run_counted(const Block& part, const Bindings& bindings, Layout layout = Layout::kPrimary);

  // Makes run() leave out the indices from `count` on. The axis must be whole on each rank.
  void narrow(int axis, Index count) {
    most_points_[axis] = count;
    fusable_sweep_.reset();
  }

  // The kernel's description, if it is a sweep that could be fused with others by planes.
  [[nodiscard]] const std::optional<SweepKernelSpec>& fusable_sweep() const {
    return fusable_sweep_;
  }
  [[nodiscard]] bool reads(const ArgName& name) const { return signature().reads(name); }
  [[nodiscard]] bool reads_halos() const { return reads_halos_; }
  // The fields that the kernel reads, in the order of their bindings.
  [[nodiscard]] FieldSet fields_read(const Bindings& bindings) const;
  [[nodiscard]] Field& field(const Bindings& bindings, const ArgName& name) const {
    return signature().field(bindings, name);
  }

 private:
  std::optional<Layout> required_layout_;
  Index3 most_points_{kMaxPointsOnAxis, kMaxPointsOnAxis, kMaxPointsOnAxis};
  std::optional<SweepKernelSpec> fusable_sweep_;
  bool has_destination_ = false;
  bool reads_halos_ = false;
};

// Collective. Sets the fields to 0.
void set_to_zero(Domain& domain, std::span<Field* const> fields);

}  // namespace quench

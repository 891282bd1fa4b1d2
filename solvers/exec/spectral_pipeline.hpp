// Transforms along any axes, with maps and sums between them, packed into as few sweeps as their
// order allows. Each carried value has a field as its storage, in which it rests from one sweep to
// the next. A sweep whose values do not interact runs once for each, which takes fewer registers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "solvers/exec/grid_kernel.hpp"

namespace quench {

class SpectralPipeline {
 public:
  using Values = std::vector<Value>;
  using Storage = std::vector<ArrayArg>;

  // `cache` must be filled before the first run, and outlive the pipeline. A first sweep without
  // transforms goes along `axis`. Profilers show each sweep as `name` and its axis.
  SpectralPipeline(Domain& domain, std::string name, const CoefficientCache* cache = nullptr,
                   int axis = 0);

  // From here on, transforms along x keep only as many modes as `spectrum` has points along x. The
  // storage must then be fields of that domain, and the sweeps along y and z run on it. Its primary
  // layout must be split as the pipeline's own. It may also be the pipeline's own domain.
  SpectralPipeline& keep_modes_in(Domain& spectrum) {
    spectrum_ = &spectrum;
    return *this;
  }

  // On padded slabs, sweeps along the cut axis then take halos in place of a transpose. See
  // padded_lines.hpp for what their formulas must allow for.
  SpectralPipeline& use_halos() {
    open_.on_padded_slabs = domain_->split().padding().has_value();
    return *this;
  }

  // From here on, carries these values. What was carried is dropped unless it has been stored.
  SpectralPipeline& carry(Values values, Storage storage);
  SpectralPipeline& load(const Storage& storage) { return carry(values_of(storage), storage); }
  [[nodiscard]] Values carried() const;

  // The steps of a sweep. Maps and sums join the sweep of the transform before them.
  SpectralPipeline& forward(int axis, Basis basis = Basis::kFourier) {
    return transform(axis, basis, SweepSpec::Step::Kind::kForward);
  }
  SpectralPipeline& inverse(int axis, Basis basis = Basis::kFourier) {
    return transform(axis, basis, SweepSpec::Step::Kind::kInverse);
  }
  SpectralPipeline& assign(Values values);
  SpectralPipeline& multiply(Values factors);
  SpectralPipeline& reduce(const Reductions& reductions);
  SpectralPipeline& store();

  // Until the next transform along `axis`, only the first `count` indices along it matter.
  SpectralPipeline& narrow(int axis, Index count);

  // Ends the sweep, without storing. The last sweep must be ended too.
  SpectralPipeline& end();

  // Call before the last end(). Makes the pipeline one that repeats(), if it is a single sweep that
  // reduces nothing and has no scalars but its parameters.
  SpectralPipeline& allow_repeats();
  [[nodiscard]] bool repeats() const { return open_.sweep.repeats; }
  // Does what so many calls of run() would, while each line stays on the chip.
  void repeat(const Bindings& bindings, Index count);

  // Collective. With `next`, a field may leave for the layout that it needs there.
  SpectralPipeline& run(const Bindings& bindings, const SpectralPipeline* next = nullptr);

  // Access to single sweeps, for a PipelineCycle.
  [[nodiscard]] std::size_t sweeps() const { return segments_.size(); }
  [[nodiscard]] GridKernel& sweep(std::size_t i) { return segments_[i].kernel; }
  void run_sweep(std::size_t i, const Bindings& bindings, const SpectralPipeline* next);

  // Collective. The reductions of the last run over all ranks, in one message.
  [[nodiscard]] Results results() const;
  // The reductions of the last run, over this rank's points.
  [[nodiscard]] Results local_results() const;

  static Values values_of(const Storage& storage);

 private:
  struct Segment {
    GridKernel kernel;
    std::optional<ArgName> only_field;  // set if the sweep works on one field, in place
    // The domain and the fields of the modes that a real transform reads.
    Domain* spectrum;
    std::vector<ArgName> modes_read{};
  };
  struct Narrowing {
    int axis;
    Index count;
  };

  SpectralPipeline& transform(int axis, Basis basis, SweepSpec::Step::Kind direction);
  [[nodiscard]] Domain& domain_along(int axis) const { return axis == 0 ? *domain_ : *spectrum_; }
  void add_segment(SweepKernelSpec spec);
  [[nodiscard]] const GridKernel* next_reader(const ArgName& field, std::size_t from) const;

  Domain* domain_;
  Domain* spectrum_ = domain_;
  std::string name_;
  SweepKernelSpec open_;  // the sweep that is not yet ended
  Storage storage_;
  std::optional<Narrowing> narrowing_;
  std::vector<Segment> segments_;
};

}  // namespace quench

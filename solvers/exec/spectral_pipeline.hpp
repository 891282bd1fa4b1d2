// Transforms along any axes, with maps and sums between them, packed into as few sweeps as their
// order allows. Each carried value has a home, a field in which it rests from one sweep to the
// next. A sweep whose values do not meet runs once for each, which takes fewer registers.
#pragma once

#include "solvers/exec/grid_kernel.hpp"

namespace quench {

class SpectralPipeline {
 public:
  using Values = std::vector<formula::Value>;

  // `tables` must be filled before the first run, and outlive the chain. A first sweep without
  // transforms goes along `axis`.
  SpectralPipeline(Domain& domain, const CoefficientCache* cache, int axis = 0);

  // From here on, carries these values. What was carried is dropped unless it has been stored.
  SpectralPipeline& carry(Values values, std::vector<int> storage);
  SpectralPipeline& load(const std::vector<int>& slots) { return carry(fields(slots), slots); }
  [[nodiscard]] Values fields(std::span<const int> slots) const;
  [[nodiscard]] Values carried() const;

  // As those of a sweep. Maps and sums join the sweep of the transform before them.
  SpectralPipeline& forward(int axis, Basis basis = Basis::kFourier);
  SpectralPipeline& inverse(int axis, Basis basis = Basis::kFourier);
  SpectralPipeline& assign(Values values);
  SpectralPipeline& multiply(Values factors);
  SpectralPipeline& reduce(const std::vector<Reduction>& reductions);
  SpectralPipeline& store();

  // Until the next transform along `axis`, only the first `count` indices along it matter.
  SpectralPipeline& narrow(int axis, Index count);

  // Ends the sweep, without storing. The last one must be ended too.
  SpectralPipeline& end();

  // Collective. With `next`, a field may leave for the layout that it needs there.
  void run(std::span<Field* const> fields, std::span<const double> scalars,
           const SpectralPipeline* next = nullptr);
  // The same a sweep at a time.
  [[nodiscard]] std::size_t sweeps() const { return segments_.size(); }
  [[nodiscard]] GridKernel& sweep(std::size_t i) { return segments_[i].kernel; }
  void run_sweep(std::size_t i, std::span<Field* const> fields, std::span<const double> scalars,
                 const SpectralPipeline* next);

  // Collective: the last run's reductions, in order.
  [[nodiscard]] std::vector<double> results() const;

 private:
  struct Segment {
    GridKernel kernel;
    std::bitset<kFieldSlots> reads;
    std::optional<int> only_field;  // its slot, if the pass has that in slot 0 and needs no other
    bool reduces;
  };
  struct Narrowing {
    int axis;
    Index count;
  };

  SpectralPipeline& transform(int axis, Basis basis, SweepSpec::Step::Kind direction);
  void add_segment(SweepSpec sweep);
  [[nodiscard]] const GridKernel* next_reader(int slot, std::size_t from) const;

  Domain* domain_;
  const CoefficientCache* cache_;
  SweepSpec sweep_;  // the one that is not yet ended
  std::vector<int> storage_;
  std::optional<Narrowing> narrowing_;
  std::vector<Segment> segments_;
};

}  // namespace quench

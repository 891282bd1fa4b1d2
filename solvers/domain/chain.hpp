// Transforms along any axes, with maps and sums between them, packed into as few sweeps as their
// order allows. Each carried value has a home, a field in which it rests from one sweep to the
// next. A sweep whose values do not meet runs once for each, which takes fewer registers.
#pragma once

#include "solvers/domain/pass.hpp"

namespace quench {

class Chain {
 public:
  using Values = std::vector<formula::Value>;

  // `tables` must be filled before the first run, and outlive the chain. A first sweep without
  // transforms goes along `axis`.
  Chain(Domain& domain, const Tables* tables, int axis = 0);

  // From here on, carries these values. What was carried is dropped unless it has been stored.
  Chain& carry(Values values, std::vector<int> homes);
  Chain& load(const std::vector<int>& slots) { return carry(fields(slots), slots); }
  [[nodiscard]] Values fields(std::span<const int> slots) const;
  [[nodiscard]] Values carried() const;

  // As those of a sweep. Maps and sums join the sweep of the transform before them.
  Chain& forward(int axis, Basis basis = Basis::kFourier);
  Chain& inverse(int axis, Basis basis = Basis::kFourier);
  Chain& assign(Values values);
  Chain& multiply(Values factors);
  Chain& reduce(const std::vector<Reduction>& reductions);
  Chain& store();

  // Until the next transform along `axis`, only the first `count` indices along it matter.
  Chain& narrow(int axis, Index count);

  // Ends the sweep, without storing. The last one must be ended too.
  Chain& end();

  // Collective. With `next`, a field may leave for the layout that it needs there.
  void run(std::span<Field* const> fields, std::span<const double> scalars,
           const Chain* next = nullptr);
  // The same a sweep at a time.
  [[nodiscard]] std::size_t sweeps() const { return links_.size(); }
  [[nodiscard]] Pass& sweep(std::size_t i) { return links_[i].pass; }
  void run_sweep(std::size_t i, std::span<Field* const> fields, std::span<const double> scalars,
                 const Chain* next);

  // Collective: the last run's reductions, in order.
  [[nodiscard]] std::vector<double> totals() const;

 private:
  struct Link {
    Pass pass;
    std::bitset<kFieldSlots> reads;
    std::optional<int> only_field;  // its slot, if the pass has that in slot 0 and needs no other
    bool reduces;
  };
  struct Narrowing {
    int axis;
    Index count;
  };

  Chain& transform(int axis, Basis basis, SweepSpec::Step::Kind direction);
  void add_link(SweepSpec sweep);
  [[nodiscard]] const Pass* next_reader(int slot, std::size_t from) const;

  Domain* domain_;
  const Tables* tables_;
  SweepSpec sweep_;  // the one that is not yet ended
  std::vector<int> homes_;
  std::optional<Narrowing> narrowing_;
  std::vector<Link> links_;
};

}  // namespace quench

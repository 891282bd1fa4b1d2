#include "solvers/domain/circuit.hpp"

#include <algorithm>
#include <utility>

namespace quench {

Circuit::Circuit(Domain& domain, std::vector<Chain> chains)
    : domain_(domain), chains_(std::move(chains)) {
  std::vector<Pass*> passes;
  for (Chain& chain : chains_) {
    for (std::size_t i = 0; i < chain.sweeps(); ++i) passes.push_back(&chain.sweep(i));
  }
  const auto stands_alone = [](const Pass* pass) { return !pass->as_leg(); };
  const auto start = std::ranges::find_if(passes, stands_alone);
  if (start == passes.end() || domain.grid().points[2] == 1) return;
  std::ranges::rotate(passes, start);

  std::vector<Pass*> legs;
  for (Pass* pass : passes) {
    if (stands_alone(pass) || legs.size() == Relay::kMostLegs) add_relay(std::exchange(legs, {}));
    if (!stands_alone(pass)) legs.push_back(pass);
  }
  add_relay(legs);
}

void Circuit::add_relay(std::span<Pass* const> legs) {
  if (legs.size() < 2) return;
  std::vector<SweepSpec> specs;
  for (const Pass* leg : legs) specs.push_back(leg->as_leg().value());
  std::unique_ptr<Relay> relay =
      domain_.backend().prepare_relay(specs, domain_.block(Layout::kHome).count);
  if (!relay) return;
  const Workload workload = workload_of(specs, kAllAxes);
  for (const Pass* leg : legs)
    places_[leg] = {relay.get(), legs.size(), leg == legs.back(), workload};
  relays_.push_back(std::move(relay));
}

const Chain& Circuit::run(Index turn, std::span<Field* const> fields,
                          std::span<const double> scalars) {
  Chain& current = chains_[turn % chains_.size()];
  for (std::size_t i = 0; i < current.sweeps(); ++i) {
    Pass& pass = current.sweep(i);
    const auto found = places_.find(&pass);
    if (found == places_.end()) {
      current.run_sweep(i, fields, scalars, &chain(turn + 1));
      continue;
    }
    waiting_.push_back({&pass, {scalars.begin(), scalars.end()}});
    launches_.push_back(pass.begin_run(fields, waiting_.back().scalars));
    const auto& [relay, legs, is_last, workload] = found->second;
    if (!is_last) continue;
    if (waiting_.size() == legs) {
      relay->run(launches_);
      domain_.work_done().add(workload, launches_.front().block.points());
      waiting_.clear();
    }
    settle();
  }
  return current;
}

void Circuit::settle() {
  for (std::size_t i = 0; i < waiting_.size(); ++i) waiting_[i].pass->finish_run(launches_[i]);
  waiting_.clear();
  launches_.clear();
}

}  // namespace quench

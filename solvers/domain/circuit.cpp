#include "solvers/domain/circuit.hpp"

#include <algorithm>
#include <stdexcept>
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
    if (stands_alone(pass) || legs.size() == Relay::kMostLegs) add_team(std::exchange(legs, {}));
    if (!stands_alone(pass)) legs.push_back(pass);
  }
  add_team(std::move(legs));
}

void Circuit::add_team(std::vector<Pass*> legs) {
  if (legs.size() < 2) return;
  std::vector<SweepSpec> specs;
  specs.reserve(legs.size());
  for (const Pass* leg : legs) specs.push_back(leg->as_leg().value());
  std::unique_ptr<Relay> relay =
      domain_.backend().prepare_relay(specs, domain_.block(Layout::kHome).count);
  if (!relay) return;
  Team& team = teams_[legs.front()];
  team = {std::move(legs), std::move(relay), workload_of(specs, domain_.grid().long_axes())};
}

const Chain& Circuit::run(Index turn, std::span<Field* const> fields,
                          std::span<const double> scalars) {
  Chain& current = chains_[turn % chains_.size()];
  for (std::size_t i = 0; i < current.sweeps(); ++i) {
    if (!enlist(current.sweep(i), fields, scalars))
      current.run_sweep(i, fields, scalars, &chain(turn + 1));
  }
  return current;
}

bool Circuit::enlist(Pass& pass, std::span<Field* const> fields, std::span<const double> scalars) {
  const auto found = teams_.find(waiting_.empty() ? &pass : waiting_.front().pass);
  if (found == teams_.end()) return false;
  const Team& team = found->second;
  if (team.legs[waiting_.size()] != &pass) throw std::logic_error("a circuit runs out of turn");
  waiting_.push_back({&pass, {scalars.begin(), scalars.end()}});
  launches_.push_back(pass.begin_run(fields, waiting_.back().scalars));
  if (waiting_.size() == team.legs.size()) {
    team.relay->run(launches_);
    domain_.work_done().add(team.workload, launches_.front().block.points());
    waiting_.clear();
    launches_.clear();
  }
  return true;
}

void Circuit::settle() {
  for (std::size_t i = 0; i < waiting_.size(); ++i) waiting_[i].pass->finish_run(launches_[i]);
  waiting_.clear();
  launches_.clear();
}

}  // namespace quench

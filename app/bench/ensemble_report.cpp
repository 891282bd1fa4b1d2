// Reports the time that a step of all members takes, beside that of the members one at a time.

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "app/bench/reports.hpp"
#include "app/bench/timing.hpp"
#include "app/ensemble/partition.hpp"

namespace quench::app {

// A run takes each batch through many steps in its turn, so a step of all is the sum over the
// batches. Those of one size take the same time.
io::Json bench_ensemble(const BenchCase& bench, Backend& backend, Log& log) {
  const io::Deck& deck = bench.deck;
  const std::vector<std::vector<Index>> batches = Partition(deck, backend, 0).batches();
  std::map<std::size_t, double> by_size;
  double step = 0;
  for (const std::vector<Index>& members : batches) {
    const auto [known, is_new] = by_size.try_emplace(members.size());
    if (is_new) known->second = time_steps(*deck.problem_of(members), backend).median;
    step += known->second;
  }
  const auto members = static_cast<double>(deck.ensemble.value().members());
  const double in_turn = members * time_steps(*deck.problem, backend).median;
  const double rate = members * static_cast<double>(deck.problem->grid().whole().points()) / step;
  log.say(fmt::format("{:<30}{:>10.4g}{:>18.4g} alone {:>7.2f}{:>18.3g}  in {} of up to {}",
                      bench.name, 1e3 * step, 1e3 * in_turn, in_turn / step, 1e-9 * rate,
                      batches.size() == 1 ? "1 batch" : fmt::format("{} batches", batches.size()),
                      batches.front().size()));
  return io::Json{{"step_seconds", step},
                  {"baseline", "alone"},
                  {"baseline_seconds", in_turn},
                  {"points_per_second", rate},
                  {"batches", batches.size()}};
}

}  // namespace quench::app

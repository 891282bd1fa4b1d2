#include "app/ensemble/ensemble_checks.hpp"

#include <fmt/format.h>

#include "app/driver/preflight.hpp"
#include "app/ensemble/frame_shape.hpp"
#include "app/setup/format.hpp"
#include "kernels/cpu/backend.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/problem/finite_check.hpp"

namespace quench::app {
namespace {

// A GPU takes longer to prepare a kernel than the CPU takes to run it on a small grid.
bool is_quicker_on_cpu(const io::Deck& deck) {
  constexpr Index kMostPoints = Index{1} << 18;
  return deck.problem->grid().whole().points() <= kMostPoints;
}

// The name of every array that a stage writes, with its type.
std::set<std::string> arrays_written(const io::Deck& deck, const Problem& problem,
                                     std::size_t stage) {
  std::vector<NamedFormula> all = problem.state_datasets(stage);
  for (const Index series : series_of(problem.stages[stage]))
    std::ranges::copy(FrameShape(deck, problem, stage, series).fields, std::back_inserter(all));
  std::set<std::string> described;
  for (const auto& [name, formula] : all)
    described.insert(fmt::format("a {} {}", formula.value.complex ? "complex" : "real", name));
  return described;
}

void require_same_arrays(const io::Deck& deck, const Problem& problem) {
  for (std::size_t stage = 0; stage < problem.stages.size(); ++stage) {
    std::vector<std::string> differing;
    std::ranges::set_symmetric_difference(arrays_written(deck, *deck.problem, stage),
                                          arrays_written(deck, problem, stage),
                                          std::back_inserter(differing));
    if (differing.empty()) continue;
    throw InputError(fmt::format(
        "{}: only some members have {}, but all must write the same arrays. Leave out the value "
        "that makes a term vanish, or make it tiny",
        problem.stages[stage].origin, differing.front()));
  }
}

void for_each_number(std::vector<Constants>& of_stages, const std::function<void(double&)>& visit) {
  for (Constants& constants : of_stages) {
    for (auto& [name, constant] : constants) {
      if (double* const number = std::get_if<double>(&constant)) {
        visit(*number);
      } else {
        std::ranges::for_each(std::get<std::vector<double>>(constant), visit);
      }
    }
  }
}

std::vector<Constants> constants_of(const Problem& problem) {
  std::vector<Constants> all(problem.stages.size());
  for (std::size_t stage = 0; stage < all.size(); ++stage)
    all[stage] = problem.stage_model(stage)->constants();
  return all;
}

void naming_combination(const io::Ensemble& ensemble, Index combination,
                        const std::function<void()>& check) {
  try {
    check();
  } catch (const SharedError& error) {
    if (ensemble.scans.empty() || error.failure() == Failure::kSystem) throw;
    throw InputError(
        fmt::format("with {}: {}", ensemble.describe_combination(combination), error.what()));
  }
}

// What one rank finds in its share of the combinations.
struct CombinationChecks {
  const io::Deck& deck;
  Backend& backend;
  Index most_points;
  std::vector<double> sampling = std::vector(deck.problem->stages.size(), -1.0);
  std::vector<double> constants{};
  std::map<std::string, std::string> warnings{};

  void check(Index combination) {
    const Index first = combination * deck.ensemble.value().count;
    const std::shared_ptr<const Problem> problem = deck.problem_of({&first, 1});
    require_same_arrays(deck, *problem);
    Domain domain = problem->domain_on(backend, Communicator::self());
    for (const auto& found : {problem->warnings(), check_formulas(*problem, domain, most_points)}) {
      for (const auto& [topic, text] : found) warnings.try_emplace(topic, text);
    }
    const SamplingValues values = check_sampling(*problem);
    for (std::size_t stage = 0; stage < values.size(); ++stage)
      sampling[stage] = std::max(sampling[stage], values[stage].value_or(-1));
    std::vector<Constants> own = constants_of(*problem);
    for_each_number(own, [&](double number) { constants.push_back(number); });
  }
};

}  // namespace

CheckedEnsemble check_combinations(const io::Deck& deck, Backend& backend,
                                   const Communicator& ranks, Log& log, Index most_points) {
  const io::Ensemble& ensemble = deck.ensemble.value();
  const std::unique_ptr<Backend> cpu = cpu::make_backend(FftChoice::kAuto);
  CombinationChecks checks{deck, is_quicker_on_cpu(deck) ? *cpu : backend, most_points};
  const Index share = ceil_div(ensemble.combinations(), ranks.size());
  ranks.run_or_fail_together([&] {
    const Index end = std::min(share * (ranks.rank() + 1), ensemble.combinations());
    for (Index combination = share * ranks.rank(); combination < end; ++combination)
      naming_combination(ensemble, combination, [&] { checks.check(combination); });
  });

  std::vector<std::string> texts;
  for (const auto& [topic, text] : checks.warnings) texts.insert(texts.end(), {topic, text});
  texts = ranks.gather(texts);
  for (std::size_t i = 0; i < texts.size(); i += 2) log.warn({texts[i], texts[i + 1]});

  CheckedEnsemble checked;
  for (const double worst :
       ranks.allreduce(checks.sampling, std::vector(checks.sampling.size(), ReduceOp::kMax)))
    checked.sampling.push_back(worst < 0 ? std::nullopt : std::optional(worst));
  const std::vector<double> numbers = ranks.gather_on_root(std::move(checks.constants));
  if (!ranks.is_root()) return checked;
  checked.constants.assign(ensemble.combinations(), constants_of(*deck.problem));
  for (std::size_t next = 0; std::vector<Constants> & of_stages : checked.constants)
    for_each_number(of_stages, [&](double& number) { number = numbers.at(next++); });
  return checked;
}

std::optional<std::string> shortage_for_frames(const io::Deck& deck) {
  constexpr double kBytesPerValue = 32;  // a sum and its error, and their copy from another rank
  const auto available = static_cast<double>(cpu::available_host_bytes());
  for (std::size_t stage = 0; stage < deck.problem->stages.size(); ++stage) {
    const Stage& own = deck.problem->stages[stage];
    double bytes = 0;
    for (const Index series : series_of(own))
      bytes += kBytesPerValue * FrameShape(deck, *deck.problem, stage, series).values();
    if (bytes <= available) continue;
    return fmt::format(
        "{}: the frames of all {} need {} on this node, which has {} free. Use a stride, views or "
        "fewer fields; the states hold every member in any case",
        own.origin, deck.ensemble.value().frames_hold_members ? "members" : "combinations",
        format_bytes(bytes), format_bytes(available));
  }
  return std::nullopt;
}

void check_first_member(const io::Deck& deck, Backend& backend, const Communicator& ranks) {
  ranks.on_root([&] {
    const std::unique_ptr<Backend> cpu = cpu::make_backend(FftChoice::kAuto);
    Simulation simulation(*deck.problem, is_quicker_on_cpu(deck) ? *cpu : backend);
    naming_combination(deck.ensemble.value(), 0, [&] { start_and_judge(simulation); });
  });
}

}  // namespace quench::app

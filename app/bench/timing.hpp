#pragma once

#include <functional>

#include "io/file/json.hpp"
#include "solvers/problem/problem.hpp"

namespace quench::app {

constexpr int kUsualBatches = 5;

// Seconds for one repetition, over several batches.
struct Timing {
  double median = 0;
  double least = 0;
  double most = 0;
};

// work(n) does n repetitions. After a warm-up, each batch has enough of them to last a while.
Timing time_repeated(Backend& backend, const std::function<void(Index)>& work,
                     const Communicator& ranks = Communicator::self(), int batches = kUsualBatches);

io::Json to_json(const Timing& timing);

// A problem at its start.
struct Subject {
  Subject(const Problem& problem, Backend& backend,
          const Communicator& ranks = Communicator::self(), const TransportOptions& transport = {})
      : domain(problem.domain_on(backend, ranks, transport)),
        solver(problem.start(domain)),
        stepper(solver->begin_stage(0)) {}

  Domain domain;
  std::unique_ptr<Solver> solver;
  std::unique_ptr<Stepper> stepper;
};

// Where a step has several stages, the figures are for one of them. This is its share of a step.
double steps_share(const Subject& subject);
Timing time_steps(const Subject& subject, int batches = kUsualBatches);
Workload work_of_step(Subject& subject);

}  // namespace quench::app

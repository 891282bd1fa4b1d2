// Small runs of each kind, which must give on many ranks what they give on one.
#pragma once

#include <string>
#include <vector>

#include "solvers/comm/transport.hpp"

namespace quench::app {

struct RunReport {
  std::string name;
  int ranks;            // how many its grid could use
  double difference{};  // the largest in the final state, over that state's size
  std::string fault{};  // empty if it has passed
};

// Collective. Runs each small deck on all the ranks and on one. Only the root's reports are whole.
std::vector<RunReport> compare_with_one_rank(Backend& backend, const Communicator& world,
                                             const TransportOptions& transport);
// Collective. Stops a run with a checkpoint in the working directory, resumes from that, and
// compares it with one that went straight on. Only the root's report is whole.
RunReport try_checkpoint(Backend& backend, const Communicator& world,
                         const TransportOptions& transport);

}  // namespace quench::app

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

// Both are collective, and give their report on the root.
std::vector<RunReport> compare_with_one_rank(Backend& backend, const Communicator& world,
                                             const TransportOptions& transport);
// Stops a run with a checkpoint in the working directory, resumes from that, and compares it with
// one that went straight on.
RunReport try_checkpoint(Backend& backend, const Communicator& world,
                         const TransportOptions& transport);

}  // namespace quench::app

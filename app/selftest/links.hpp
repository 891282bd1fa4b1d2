// Sends patterns over every route between the ranks, checks what arrives, and times each link.
#pragma once

#include <string>
#include <vector>

#include "solvers/comm/transport.hpp"

namespace quench::app {

struct LinkReport {
  std::string route;  // see Transport::route_to
  int from;
  int to;
  double bytes_per_second;  // while every rank sends at once
  double latency_seconds;
  Index wrong_values;
};

struct LinkSurvey {
  std::vector<LinkReport> links;
  // Why a route could not be tried.
  std::vector<std::string> closed;
  // The routes that lost or altered data, a sentence each.
  std::vector<std::string> faults;
};

// Collective, and all ranks get the same. The patterns have about `bytes`. On many ranks, each
// tries its nearest and a few far ones.
LinkSurvey survey_links(Backend& backend, const Communicator& ranks, Index chunk_bytes,
                        Index bytes);

}  // namespace quench::app

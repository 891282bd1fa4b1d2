// Lists the transports that tests of several ranks should try.
#pragma once

#include "solvers/comm/mpi_session.hpp"
#include "solvers/comm/transport.hpp"

namespace quench::test {

// Returns every way in which ranks with this back end can exchange data here.
inline std::vector<TransportOptions> transports_of(const Backend& backend) {
  using enum TransportChoice;
  if (!backend.is_gpu()) return {{}};
  std::vector<TransportOptions> all{{kHost},
                                    {.choice = kHost, .ranks_per_node = 2},
                                    {kIpc},
                                    {.choice = kIpc, .ranks_per_node = 2}};
  if (MpiSession::is_cuda_aware().value_or(false)) all.push_back({kCudaAware});
  return all;
}

}  // namespace quench::test

// Turns the failure of an MPI call into an exception with the library's own message.
#pragma once

#include <fmt/format.h>
#include <mpi.h>

#include <array>
#include <stdexcept>

namespace quench {

inline void check_mpi(int result, const char* action) {
  if (result == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> cause{};
  int length = 0;
  MPI_Error_string(result, cause.data(), &length);
  throw std::runtime_error(fmt::format("MPI failed {}: {}", action, cause.data()));
}

}  // namespace quench

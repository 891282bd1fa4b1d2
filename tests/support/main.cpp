#include <gtest/gtest.h>

#include "solvers/domain/communicator.hpp"

int main(int argc, char** argv) try {
  const quench::MpiSession mpi;
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}

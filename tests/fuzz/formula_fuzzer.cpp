#include <cstddef>

#include "tests/fuzz/trials.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  quench::test::try_formula({data, size});
  return 0;
}

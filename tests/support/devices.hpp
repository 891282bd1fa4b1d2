// A fixture and macros for tests that run on several back ends.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <ostream>

#include "kernels/backend.hpp"

namespace quench::test {

enum class Device : std::uint8_t {
  kCpu,
  kCpuLibrary,
  kEmulatedForward,
  kEmulatedReverse,
  kGpu,
  kGpuLibrary
};

std::ostream& operator<<(std::ostream& stream, Device device);

// The fixture skips a test, and says why, if the device is a GPU and there is none.
class OnDevice : public testing::TestWithParam<Device> {
 protected:
  void SetUp() override;
  [[nodiscard]] Backend& backend() const { return *backend_; }

 private:
  std::unique_ptr<Backend> backend_;
};

#define QUENCH_ON_DEVICES(Suite, ...)        \
  INSTANTIATE_TEST_SUITE_P(                  \
      On, Suite,                             \
      [] {                                   \
        using enum ::quench::test::Device;   \
        return testing::Values(__VA_ARGS__); \
      }(),                                   \
      testing::PrintToStringParamName())

#define QUENCH_ON_ALL_DEVICES(Suite) \
  QUENCH_ON_DEVICES(Suite, kCpu, kCpuLibrary, kEmulatedForward, kEmulatedReverse, kGpu, kGpuLibrary)

}  // namespace quench::test

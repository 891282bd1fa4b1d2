// Names a span of the host's time in a profiler such as Nsight Systems.
#pragma once

#include <string>

namespace quench {

// An NVTX range that lasts as long as this object. Ranges on one thread must nest. In a build
// without the CUDA toolkit, the class does nothing.
class ProfilerRange {
 public:
  explicit ProfilerRange(const std::string& name);
  ProfilerRange(const ProfilerRange&) = delete;
  ProfilerRange& operator=(const ProfilerRange&) = delete;
  ~ProfilerRange();  // NOLINT(performance-trivially-destructible): only without the toolkit
};

}  // namespace quench

#include "kernels/profiler_range.hpp"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>

quench::ProfilerRange::ProfilerRange(const std::string& name) { nvtxRangePushA(name.c_str()); }
quench::ProfilerRange::~ProfilerRange() { nvtxRangePop(); }
#else
quench::ProfilerRange::ProfilerRange(const std::string& /*name*/) {}
quench::ProfilerRange::~ProfilerRange() = default;
#endif

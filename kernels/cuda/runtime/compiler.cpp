#include "kernels/cuda/runtime/compiler.hpp"

#include <fmt/format.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <memory>
#include <stdexcept>

#include "kernels/cuda/runtime/device_headers.hpp"

namespace quench::cuda {
namespace {

void check_nvrtc(nvrtcResult result, const char* action) {
  if (result != NVRTC_SUCCESS) {
    throw std::runtime_error(
        fmt::format("NVRTC failed {}: {}", action, nvrtcGetErrorString(result)));
  }
}

// The compute capabilities that NVRTC can compile for, in ascending order.
std::vector<int> supported_capabilities() {
  int count = 0;
  check_nvrtc(nvrtcGetNumSupportedArchs(&count), "to count its architectures");
  std::vector<int> capabilities(count);
  check_nvrtc(nvrtcGetSupportedArchs(capabilities.data()), "to list its architectures");
  return capabilities;
}

struct DestroyProgram {
  void operator()(nvrtcProgram program) const { nvrtcDestroyProgram(&program); }
};
using ProgramHandle = std::unique_ptr<std::remove_pointer_t<nvrtcProgram>, DestroyProgram>;

ProgramHandle create_program(const std::string& source) {
  std::vector<const char*> paths;
  std::vector<const char*> texts;
  for (const auto& [path, text] : device_headers()) {
    paths.push_back(path);
    texts.push_back(text);
  }
  nvrtcProgram program = nullptr;
  check_nvrtc(nvrtcCreateProgram(&program, source.c_str(), "quench_kernel.cu",
                                 static_cast<int>(paths.size()), texts.data(), paths.data()),
              "to take a kernel");
  return ProgramHandle(program);
}

template <class GetSize, class Get>
std::vector<char> fetch(const ProgramHandle& program, GetSize get_size, Get get) {
  std::size_t size = 0;
  check_nvrtc(get_size(program.get(), &size), "to size its output");
  std::vector<char> bytes(size + 1);
  check_nvrtc(get(program.get(), bytes.data()), "to hand over its output");
  return bytes;
}

}  // namespace

int oldest_supported_capability() {
  constexpr int kFirstWithGridConstants = 70;
  return std::max(supported_capabilities().front(), kFirstWithGridConstants);
}

CompiledKernel compile_for(int capability, const ModuleSource& source) {
  const std::vector<int> known = supported_capabilities();
  const int target =
      *std::prev(std::ranges::upper_bound(known, std::max(capability, known.front())));
  const bool native = target == capability;
  const std::string architecture = fmt::format("-arch={}_{}", native ? "sm" : "compute", target);
  // For example, the imaginary part of a real output. NVRTC 12.0 has two warnings for these.
  constexpr const char* kAllowUnusedVariables = "--diag-suppress=177,550";
  // Left to itself, the compiler would fuse different products in different plans of one kernel.
  constexpr const char* kFuseOnlyAsWritten = "-fmad=false";
  const std::string run = "-DQUENCH_RUN=" + entry_name(source.name, Module::Entry::kRun);
  const std::string finish = "-DQUENCH_FINISH=" + entry_name(source.name, Module::Entry::kFinish);
  const std::array options{architecture.c_str(), run.c_str(),          finish.c_str(),
                           "-std=c++17",         "-default-device",    kFuseOnlyAsWritten,
                           "--ptxas-options=-v", kAllowUnusedVariables};

  const ProgramHandle program = create_program(source.text);
  const nvrtcResult result =
      nvrtcCompileProgram(program.get(), static_cast<int>(options.size()), options.data());
  std::string log = fetch(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog).data();
  if (result != NVRTC_SUCCESS) {
    throw std::runtime_error(
        fmt::format("NVRTC failed to compile a kernel: {}\n{}", nvrtcGetErrorString(result), log));
  }
  return {native ? fetch(program, nvrtcGetCUBINSize, nvrtcGetCUBIN)
                 : fetch(program, nvrtcGetPTXSize, nvrtcGetPTX),
          std::move(log)};
}

}  // namespace quench::cuda

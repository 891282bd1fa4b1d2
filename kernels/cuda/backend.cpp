#include "kernels/cuda/backend.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "kernels/cuda/check.hpp"
#include "kernels/cuda/compiler.hpp"
#include "kernels/cuda/cufft.hpp"
#include "kernels/cuda/driver_module.hpp"
#include "kernels/cuda/generated_backend.hpp"

namespace quench::cuda {
namespace {

int attribute(cudaDeviceAttr which, int ordinal) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, ordinal), "to describe the device");
  return value;
}

DeviceLimits limits_of(int ordinal) {
  return {attribute(cudaDevAttrMultiProcessorCount, ordinal),
          attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, ordinal),
          attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor, ordinal),
          attribute(cudaDevAttrMaxThreadsPerMultiProcessor, ordinal)};
}

struct DestroyStream {
  void operator()(cudaStream_t stream) const { cudaStreamDestroy(stream); }
};

class CudaBackend final : public GeneratedBackend {
 public:
  CudaBackend(const Gpu& gpu, FftChoice fft)
      : GeneratedBackend(fft, limits_of(gpu.ordinal)), gpu_(gpu) {
    check(cudaSetDevice(gpu.ordinal), "to select the device");
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "to create a stream");
    stream_.reset(stream);
  }

  [[nodiscard]] std::string description() const override {
    return fmt::format("GPU {}, {}", gpu_.ordinal, gpu_.name);
  }

  [[nodiscard]] Index available_bytes() const override {
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "to report free memory");
    return static_cast<Index>(free);
  }

  // Freeing waits for the device, so a buffer may be dropped while work on it is queued.
  Buffer allocate_host(Index bytes) override {
    void* data = nullptr;
    check(cudaMallocHost(&data, std::max(bytes, Index{1})), "to allocate pinned memory");
    return {static_cast<std::byte*>(data), cudaFreeHost};
  }

  void copy(const RowCopy& rows) override {
    check(
        rows.rows == 1
            ? cudaMemcpyAsync(rows.to, rows.from, rows.row_bytes, cudaMemcpyDefault, stream_.get())
            : cudaMemcpy2DAsync(rows.to, rows.to_pitch, rows.from, rows.from_pitch, rows.row_bytes,
                                rows.rows, cudaMemcpyDefault, stream_.get()),
        "to copy");
  }

  void wait() override { check(cudaStreamSynchronize(stream_.get()), "while running kernels"); }

  using GeneratedBackend::prepare;
  std::unique_ptr<Fft> prepare(const FftSpec& spec) override {
    return make_cufft(*this, spec, stream_.get());
  }

 private:
  Buffer allocate_uncounted(Index bytes) override {
    void* data = nullptr;
    check(cudaMalloc(&data, std::max(bytes, Index{1})), "to allocate device memory");
    return {static_cast<std::byte*>(data), cudaFree};
  }

  std::unique_ptr<Module> compile(const std::string& source, Index shared_bytes) override {
    return make_driver_module(source, shared_bytes, gpu_.capability, stream_.get());
  }

  Gpu gpu_;
  std::unique_ptr<std::remove_pointer_t<cudaStream_t>, DestroyStream> stream_;
};

std::string explain(cudaError_t result) {
  int driver_version = 0;
  if (cudaDriverGetVersion(&driver_version) == cudaSuccess && driver_version == 0) {
    return "no NVIDIA driver is installed";
  }
  return cudaGetErrorString(result);
}

}  // namespace

std::string toolkit_version() {
  return fmt::format("{}.{}", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
}

Survey find_gpus() {
  int count = 0;
  if (const cudaError_t result = cudaGetDeviceCount(&count); result != cudaSuccess) {
    return {{}, explain(result)};
  }
  Survey survey{{}, "no GPU is visible"};
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    cudaDeviceProp card{};
    check(cudaGetDeviceProperties(&card, ordinal), "to describe the device");
    const int capability = 10 * card.major + card.minor;
    if (capability < oldest_supported_capability()) {
      survey.why_none = fmt::format("the {} is too old for this build", card.name);
      continue;
    }
    survey.gpus.push_back({ordinal, card.name, capability, static_cast<Index>(card.totalGlobalMem),
                           std::string(card.uuid.bytes, sizeof card.uuid.bytes)});
  }
  return survey;
}

std::unique_ptr<Backend> make_backend(const Gpu& gpu, FftChoice fft) {
  return std::make_unique<CudaBackend>(gpu, fft);
}

}  // namespace quench::cuda

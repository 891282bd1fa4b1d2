// The GPU back end's calls to the CUDA runtime: devices, memory, copies and events.
#include "kernels/cuda/backend.hpp"

#include <dlfcn.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "kernels/buffer_recycler.hpp"
#include "kernels/cuda/generated_backend.hpp"
#include "kernels/cuda/runtime/check.hpp"
#include "kernels/cuda/runtime/compiler.hpp"
#include "kernels/cuda/runtime/cufft.hpp"
#include "kernels/cuda/runtime/driver_module.hpp"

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
          attribute(cudaDevAttrMaxThreadsPerMultiProcessor, ordinal),
          attribute(cudaDevAttrL2CacheSize, ordinal)};
}

cudaEvent_t create_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming | flags), "to create an event");
  return event;
}

cudaPitchedPtr pitched(const View& view) {
  const auto pitch = static_cast<std::size_t>(view.stride[1] * view.element_bytes);
  return {view.data, pitch, pitch, static_cast<std::size_t>(view.stride[2] / view.stride[1])};
}

class CudaEvent final : public Event {
 public:
  CudaEvent(Stream& stream, cudaEvent_t owned) : stream_(stream), event_(owned) {}

  void record(StreamId id) override {
    check(cudaEventRecord(event_.get(), stream_.handle_of(id)), "to record an event");
  }
  void hold_back(StreamId id) override {
    check(cudaStreamWaitEvent(stream_.handle_of(id), event_.get()), "to wait for an event");
  }
  [[nodiscard]] bool query() const override {
    stream_.flush();
    const cudaError_t state = cudaEventQuery(event_.get());
    if (state != cudaErrorNotReady) check(state, "while running kernels");
    return state == cudaSuccess;
  }
  void wait() override {
    stream_.flush();  // give the card the later work while the host waits
    check(cudaEventSynchronize(event_.get()), "while running kernels");
  }

 private:
  Stream& stream_;
  Owned<cudaEvent_t> event_;
};

// The unit in which the driver maps device memory.
constexpr Index kDevicePageBytes = Index{2} << 20;

// Selects the GPU, and makes a stream on it.
std::shared_ptr<Stream> stream_on(const Gpu& gpu) {
  check(cudaSetDevice(gpu.ordinal), "to select the device");
  return std::make_shared<Stream>(gpu.capability);
}

class CudaBackend final : public GeneratedBackend {
 public:
  CudaBackend(const Gpu& gpu, FftChoice fft)
      : GeneratedBackend(fft, limits_of(gpu.ordinal)), gpu_(gpu), stream_(stream_on(gpu)) {}

  [[nodiscard]] std::string description() const override {
    return fmt::format("GPU {}, {}", gpu_.ordinal, gpu_.name);
  }

  [[nodiscard]] Index available_bytes() const override {
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "to report free memory");
    return static_cast<Index>(free);
  }

  Buffer allocate_host(Index bytes) override { return pinned_memory_.take(bytes); }

  void copy_box(const View& to, const View& from, const Index3& count, StreamId id) override {
    const auto size = [](Index number) { return static_cast<std::size_t>(number); };
    const Index row_bytes = count[0] * to.element_bytes;
    if (to.is_dense(count) && from.is_dense(count)) {
      check(cudaMemcpyAsync(to.data, from.data, row_bytes * count[1] * count[2], cudaMemcpyDefault,
                            stream_->handle_of(id)),
            "to copy");
      return;
    }
    cudaMemcpy3DParms box{};
    box.srcPtr = pitched(from);
    box.dstPtr = pitched(to);
    box.extent = {size(row_bytes), size(count[1]), size(count[2])};
    box.kind = cudaMemcpyDefault;
    check(cudaMemcpy3DAsync(&box, stream_->handle_of(id)), "to copy a box");
  }

  std::unique_ptr<Event> make_event() override {
    return std::make_unique<CudaEvent>(*stream_, create_event(cudaEventDefault));
  }

  SharedEvent make_shared_event() override {
    cudaEvent_t event = create_event(cudaEventInterprocess);
    auto owner = std::make_unique<CudaEvent>(*stream_, event);
    cudaIpcEventHandle_t opaque{};
    check(cudaIpcGetEventHandle(&opaque, event), "to share an event");
    return {std::move(owner), {opaque.reserved, sizeof opaque.reserved}};
  }

  std::unique_ptr<Event> open_event(const std::string& handle) override {
    cudaIpcEventHandle_t opaque{};
    handle.copy(opaque.reserved, sizeof opaque.reserved);
    cudaEvent_t event = nullptr;
    check(cudaIpcOpenEventHandle(&event, opaque), "to open another rank's event");
    return std::make_unique<CudaEvent>(*stream_, event);
  }

  void wait() override { check(cudaStreamSynchronize(stream_->flush()), "while running kernels"); }

  using GeneratedBackend::prepare;
  std::unique_ptr<Fft> prepare(const FftSpec& spec) override {
    return make_cufft(*this, spec, *stream_);
  }

 private:
  // Freeing waits for the device, so a buffer may be dropped while work on it is queued.
  [[nodiscard]] Buffer owning(void* data, cudaError_t (*release)(void*)) const {
    return {static_cast<std::byte*>(data), [stream = stream_, release](std::byte* memory) {
              stream->flush_quietly();
              release(memory);
            }};
  }

  // Small buffers are kept for reuse. Those of whole pages are not, as they may be shared.
  BufferRecycler recycling(cudaError_t (*allocate)(void**, std::size_t),
                           cudaError_t (*release)(void*), const char* action, Index largest) {
    constexpr Index kMostKeptBytes = Index{32} << 20;
    const auto fresh = [=, this](Index bytes) {
      void* data = nullptr;
      check(allocate(&data, std::max(bytes, Index{1})), action);
      return owning(data, release);
    };
    const auto await_work = [stream = stream_] {
      stream->flush_quietly();
      cudaDeviceSynchronize();  // a fault that it reports also fails the next call that is checked
    };
    return {fresh, await_work, largest, kMostKeptBytes};
  }

  Buffer allocate_uncounted(Index bytes) override { return device_memory_.take(bytes); }

  // Rounds the size up to whole pages. Smaller allocations share a page, and an IPC handle would
  // open all of it.
  SharedBuffer allocate_shared_uncounted(Index bytes) override {
    Buffer memory = allocate_uncounted(ceil_div(std::max(bytes, Index{1}), kDevicePageBytes) *
                                       kDevicePageBytes);
    cudaIpcMemHandle_t opaque{};
    check(cudaIpcGetMemHandle(&opaque, memory.get()), "to share memory");
    return {std::move(memory), {opaque.reserved, sizeof opaque.reserved}};
  }

  Buffer open_device_memory(const std::string& handle) override {
    cudaIpcMemHandle_t opaque{};
    handle.copy(opaque.reserved, sizeof opaque.reserved);
    void* data = nullptr;
    check(cudaIpcOpenMemHandle(&data, opaque, cudaIpcMemLazyEnablePeerAccess),
          "to open another rank's memory");
    return owning(data, cudaIpcCloseMemHandle);
  }

  // Unlike freeing, unpinning need not wait for the device by itself.
  Buffer pinned(Buffer pages, Index bytes) override {
    check(cudaHostRegister(pages.get(), std::max(bytes, Index{1}), cudaHostRegisterDefault),
          "to pin shared memory");
    auto release = [unmap = pages.get_deleter()](std::byte* memory) {
      cudaDeviceSynchronize();
      cudaHostUnregister(memory);
      unmap(memory);
    };
    return {pages.release(), std::move(release)};
  }

  std::unique_ptr<Module> compile(const ModuleSource& source) override {
    return make_driver_module(source, gpu_.capability, stream_);
  }

  Gpu gpu_;
  std::shared_ptr<Stream> stream_;  // shared with buffers and modules, which outlive this class
  BufferRecycler device_memory_ =
      recycling(cudaMalloc, cudaFree, "to allocate device memory", kDevicePageBytes);
  BufferRecycler pinned_memory_ =
      recycling(cudaMallocHost, cudaFreeHost, "to allocate pinned memory", 8 * kDevicePageBytes);
};

// Whether any driver is installed. The runtime gives no version for a driver that is too old to
// answer, so this also looks for the driver's library.
bool has_driver() {
  int version = 0;
  if (cudaDriverGetVersion(&version) != cudaSuccess || version > 0) return true;
  const std::unique_ptr<void, int (*)(void*)> library(dlopen("libcuda.so.1", RTLD_LAZY), dlclose);
  return library != nullptr;
}

}  // namespace

std::string toolkit_version() {
  return fmt::format("{}.{}", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
}

Survey find_gpus() {
  int count = 0;
  if (const cudaError_t result = cudaGetDeviceCount(&count); result != cudaSuccess) {
    if (!has_driver()) return {{}, "no NVIDIA driver is installed"};
    return {{}, cudaGetErrorString(result), result != cudaErrorNoDevice};
  }
  Survey survey{{}, "no GPU is visible"};
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    cudaDeviceProp card{};
    check(cudaGetDeviceProperties(&card, ordinal), "to describe the device");
    const int capability = 10 * card.major + card.minor;
    if (capability < oldest_supported_capability()) {
      survey.why_none = fmt::format("the {} is too old for this build", card.name);
      survey.is_broken = true;
      continue;
    }
    survey.gpus.push_back(
        {ordinal, card.name, capability, static_cast<Index>(card.totalGlobalMem),
         fmt::format("{:02x}",
                     fmt::join(std::bit_cast<std::array<std::uint8_t, 16>>(card.uuid), ""))});
  }
  return survey;
}

std::unique_ptr<Backend> make_backend(const Gpu& gpu, FftChoice fft) {
  return std::make_unique<CudaBackend>(gpu, fft);
}

}  // namespace quench::cuda

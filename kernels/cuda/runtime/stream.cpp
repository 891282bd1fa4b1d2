#include "kernels/cuda/runtime/stream.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "kernels/cuda/runtime/check.hpp"

namespace quench::cuda {
namespace {

constexpr int kFirstCardToOverlap = 90;
constexpr int kFirstDriverToOverlapInGraphs = 12030;

constexpr std::size_t kLargestBatch = 64;
constexpr std::size_t kSmallestGraph = 3;
constexpr int kTimesBeforeGraph = 2;  // making one costs several launches of each kernel
constexpr std::size_t kMostRecords = 128;

int driver_version() {
  int version = 0;
  check(cudaDriverGetVersion(&version), "to give the driver's version");
  return version;
}

}  // namespace

Stream::Stream(int capability)
    : overlaps_(capability >= kFirstCardToOverlap),
      overlaps_in_graphs_(overlaps_ && driver_version() >= kFirstDriverToOverlapInGraphs) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "to create a stream");
  stream_.reset(stream);
}

// The card may be idle after a flush, so batches start small, and grow while it works on them.
void Stream::launch(CUfunction function, const Geometry& geometry,
                    std::span<const std::byte> arguments) {
  Held launch{function, geometry, {arguments.begin(), arguments.end()}};
  if (!geometry.is_brief) {
    flush();
    send(launch, overlaps_);
    return;
  }
  held_.push_back(std::move(launch));
  if (held_.size() < batch_size_) return;
  send_held();
  batch_size_ = std::min(2 * batch_size_, kLargestBatch);
}

cudaStream_t Stream::flush() {
  batch_size_ = 1;
  send_held();
  return stream_.get();
}

void Stream::flush_quietly() noexcept {
  try {
    flush();
  } catch (...) {
    failure_ = std::current_exception();
  }
}

void Stream::send_held() {
  if (failure_) std::rethrow_exception(failure_);
  const Batch batch = std::exchange(held_, {});
  if (batch.size() >= kSmallestGraph) {
    if (records_.size() > kMostRecords) forget_some();
    Record& record = records_[batch];
    if (!record.graph && record.times_sent++ == kTimesBeforeGraph) record.graph = graph_of(batch);
    if (record.graph) {
      check(cudaGraphLaunch(record.graph.get(), stream_.get()), "to launch a graph");
      return;
    }
  }
  for (const Held& launch : batch) send(launch, overlaps_);
}

void Stream::send(const Held& launch, bool overlaps) const {
  const Geometry& geometry = launch.geometry;
  CUlaunchAttribute overlap{CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {}, {}};
  overlap.value.programmaticStreamSerializationAllowed = 1;
  const CUlaunchConfig configuration{
      geometry.blocks[0],    geometry.blocks[1],  geometry.blocks[2],
      geometry.threads[0],   geometry.threads[1], geometry.threads[2],
      geometry.shared_bytes, stream_.get(),       &overlap,
      overlaps ? 1U : 0U};
  void* parameter = const_cast<std::byte*>(launch.arguments.data());
  check_driver(driver().cuLaunchKernelEx(&configuration, launch.function, &parameter, nullptr),
               "to launch a kernel");
}

Stream::Owned<cudaGraphExec_t> Stream::graph_of(const Batch& batch) const {
  check(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeThreadLocal),
        "to begin a graph");
  std::exception_ptr failure;  // held back, because the capture must end whatever happens
  try {
    for (const Held& launch : batch) send(launch, overlaps_in_graphs_);
  } catch (const std::runtime_error&) {
    failure = std::current_exception();
  }
  cudaGraph_t captured = nullptr;
  const cudaError_t ending = cudaStreamEndCapture(stream_.get(), &captured);
  const Owned<cudaGraph_t> graph(captured);
  if (failure) std::rethrow_exception(failure);
  check(ending, "to end a graph");
  cudaGraphExec_t ready = nullptr;
  check(cudaGraphInstantiate(&ready, graph.get(), 0), "to prepare a graph");
  return Owned<cudaGraphExec_t>(ready);
}

// Arguments that follow the time never come back. A graph may be destroyed while it runs.
void Stream::forget_some() {
  std::erase_if(records_, [](const auto& entry) { return !entry.second.graph; });
  if (records_.size() > kMostRecords / 2) records_.clear();
}

}  // namespace quench::cuda

#include "kernels/cuda/runtime/stream.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "kernels/cuda/runtime/check.hpp"

namespace quench::cuda {
namespace {

constexpr int kFirstCardWithDependentLaunch = 90;
constexpr int kFirstDriverWithDependentGraphs = 12030;

constexpr std::size_t kLargestBatch = 64;
constexpr std::size_t kSmallestGraph = 3;
constexpr int kTimesBeforeGraph = 2;  // making a graph costs several launches of each kernel
constexpr std::size_t kLongestHistory = 128;

int driver_version() {
  int version = 0;
  check(cudaDriverGetVersion(&version), "to give the driver's version");
  return version;
}

Owned<cudaStream_t> make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "to create a stream");
  return Owned<cudaStream_t>(stream);
}

}  // namespace

Stream::Stream(int capability)
    : stream_(make_stream()),
      dependent_launch_(capability >= kFirstCardWithDependentLaunch),
      dependent_launch_in_graphs_(dependent_launch_ &&
                                  driver_version() >= kFirstDriverWithDependentGraphs) {}

// The card may be idle after a flush, so batches start small, and grow while the card works on
// them.
void Stream::launch(CUfunction function, const Geometry& geometry,
                    std::span<const std::byte> arguments) {
  PendingLaunch launch{function, geometry, {arguments.begin(), arguments.end()}};
  if (!geometry.launch_bound) {
    flush();
    send(launch, dependent_launch_);
    return;
  }
  pending_.push_back(std::move(launch));
  if (pending_.size() < batch_size_) return;
  send_pending();
  batch_size_ = std::min(2 * batch_size_, kLargestBatch);
}

cudaStream_t Stream::flush() {
  batch_size_ = 1;
  send_pending();
  return stream_.get();
}

cudaStream_t Stream::handle_of(StreamId id) {
  cudaStream_t main = flush();
  if (id == StreamId::kMain) return main;
  Owned<cudaStream_t>& stream = for_copies_[id == StreamId::kOutbound ? 0 : 1];
  if (!stream) stream = make_stream();
  return stream.get();
}

void Stream::flush_quietly() noexcept {
  try {
    flush();
  } catch (...) {
    failure_ = std::current_exception();
  }
}

void Stream::send_pending() {
  if (failure_) std::rethrow_exception(failure_);
  const Batch batch = std::exchange(pending_, {});
  if (batch.size() >= kSmallestGraph) {
    if (history_.size() > kLongestHistory) prune_history();
    BatchHistory& history = history_[batch];
    if (!history.graph && history.times_sent++ == kTimesBeforeGraph)
      history.graph = graph_of(batch);
    if (history.graph) {
      check(cudaGraphLaunch(history.graph.get(), stream_.get()), "to launch a graph");
      return;
    }
  }
  for (const PendingLaunch& launch : batch) send(launch, dependent_launch_);
}

void Stream::send(const PendingLaunch& launch, bool is_dependent) const {
  const Geometry& geometry = launch.geometry;
  CUlaunchAttribute attribute{CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {}, {}};
  attribute.value.programmaticStreamSerializationAllowed = 1;
  const CUlaunchConfig configuration{
      geometry.blocks[0],  geometry.blocks[1],    geometry.blocks[2],    geometry.threads[0],
      geometry.threads[1], geometry.threads[2],   geometry.shared_bytes, stream_.get(),
      &attribute,          is_dependent ? 1U : 0U};
  void* parameter = const_cast<std::byte*>(launch.arguments.data());
  check_driver(driver().cuLaunchKernelEx(&configuration, launch.function, &parameter, nullptr),
               "to launch a kernel");
}

Owned<cudaGraphExec_t> Stream::graph_of(const Batch& batch) const {
  check(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeThreadLocal),
        "to begin a graph");
  std::exception_ptr failure;  // rethrown later, because the capture must end in any case
  try {
    for (const PendingLaunch& launch : batch) send(launch, dependent_launch_in_graphs_);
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

// Bounds the history, since batches whose arguments depend on the time never come back. CUDA allows
// a graph to be destroyed while it runs.
void Stream::prune_history() {
  std::erase_if(history_, [](const auto& entry) { return !entry.second.graph; });
  if (history_.size() > kLongestHistory / 2) history_.clear();
}

}  // namespace quench::cuda

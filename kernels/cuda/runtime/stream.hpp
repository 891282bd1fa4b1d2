// A back end's main CUDA stream, with its two for copies beside it. A launch-bound kernel runs in
// less time than the host takes to launch it, so such launches are deferred and sent in batches. A
// batch that keeps coming back with the same arguments becomes a CUDA graph, which the host
// launches at the price of one kernel.
#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <exception>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "kernels/cuda/plan/launch_geometry.hpp"
#include "kernels/cuda/runtime/driver.hpp"
#include "kernels/queue.hpp"

namespace quench::cuda {

struct Destroy {
  void operator()(cudaStream_t stream) const { cudaStreamDestroy(stream); }
  void operator()(cudaGraph_t graph) const { cudaGraphDestroy(graph); }
  void operator()(cudaGraphExec_t graph) const { cudaGraphExecDestroy(graph); }
  void operator()(cudaEvent_t event) const { cudaEventDestroy(event); }
  void operator()(CUmodule module) const { driver().cuModuleUnload(module); }
};
// Owns a handle of the CUDA runtime or driver.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy>;

class Stream {
 public:
  // Creates the stream on the current device, which has this compute capability.
  explicit Stream(int capability);

  void launch(CUfunction function, const Geometry& geometry, std::span<const std::byte> arguments);

  // Sends the pending launches, and returns the stream for any other use.
  cudaStream_t flush();
  cudaStream_t handle_of(StreamId id);

  // A flush() for the destructors of things that a pending launch may use. A failure shows in the
  // next flush().
  void flush_quietly() noexcept;

 private:
  struct PendingLaunch {
    CUfunction function;
    Geometry geometry;
    std::vector<std::byte> arguments;

    auto operator<=>(const PendingLaunch&) const = default;
  };
  using Batch = std::vector<PendingLaunch>;

  struct BatchHistory {
    int times_sent = 0;
    Owned<cudaGraphExec_t> graph;
  };

  void send_pending();
  void send(const PendingLaunch& launch, bool is_dependent) const;
  [[nodiscard]] Owned<cudaGraphExec_t> graph_of(const Batch& batch) const;
  void prune_history();

  Owned<cudaStream_t> stream_;
  std::array<Owned<cudaStream_t>, 2> for_copies_;  // made on first use, as one rank needs none
  bool dependent_launch_;                          // see await_previous_kernel()
  bool dependent_launch_in_graphs_;
  Batch pending_;
  std::size_t batch_size_ = 1;
  std::map<Batch, BatchHistory> history_;
  std::exception_ptr failure_;
};

}  // namespace quench::cuda

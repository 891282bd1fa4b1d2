// How data gets from one rank's device to another's. There are three routes.
//
// - Direct. Kernels and copies write into the other GPU's memory, which CUDA IPC has opened.
// - Shared host memory. Two GPUs of a node copy to and from pinned memory that both ranks map.
// - MPI. It carries device memory if it can read that, and pinned host memory if not.
#pragma once

#include "solvers/comm/peers.hpp"

namespace quench {

enum class TransportChoice : std::uint8_t { kAuto, kHost, kCudaAware, kIpc, kForcedCudaAware };

struct TransportOptions {
  TransportChoice choice = TransportChoice::kAuto;  // the CPU has only MPI
  Index chunk_bytes = Index{8} << 20;  // the size of a message, and of a write to a file
  int ranks_per_node = 0;              // if not 0, a node counts as several
};

class Transport {
 public:
  // Collective. Throws an InputError if the choice is not available.
  Transport(Backend& backend, Communicator ranks, const TransportOptions& options);

  [[nodiscard]] Backend& backend() const { return backend_; }
  [[nodiscard]] const Communicator& ranks() const { return ranks_; }
  [[nodiscard]] Index chunk_bytes() const { return chunk_bytes_; }
  [[nodiscard]] std::string description() const;
  // Why some pair of the job's ranks failed the trial of a route; empty if none did.
  [[nodiscard]] const std::string& why_not_direct() const { return why_not_direct_; }
  [[nodiscard]] const std::string& why_not_shared() const { return why_not_shared_; }
  // The name of the route to another rank.
  [[nodiscard]] const char* route_to(int rank) const;

  [[nodiscard]] bool spans_nodes() const { return !direct_.is_whole_job; }
  [[nodiscard]] const Peers& direct_peers() const { return direct_; }
  [[nodiscard]] const Peers& host_peers() const { return through_host_; }
  [[nodiscard]] bool is_direct(int rank) const { return direct_.contains(rank); }
  [[nodiscard]] bool has_indirect_peers() const {
    return std::ssize(direct_.places) + 1 < ranks_.size();
  }
  [[nodiscard]] bool mpi_reads_device() const { return mpi_reads_device_; }

  // Memory that both operations and MPI can use.
  [[nodiscard]] Buffer allocate_mpi_staging(Index bytes) const;
  // The device must have finished with the messages' memory.
  [[nodiscard]] Transfers post(std::span<const Message> outgoing,
                               std::span<const Message> incoming) const {
    return ranks_.post(outgoing, incoming, chunk_bytes_);
  }

  // The bytes of fields that this rank has sent to others. A copy of a transport shares the count.
  [[nodiscard]] Index bytes_sent() const { return *bytes_sent_; }
  void count_sent(Index bytes) const { *bytes_sent_ += bytes; }

 private:
  // Adds the ranks of `node` that pass a trial to `peers`. Gives the job's first failure, if any.
  std::string connect(Peers& peers, const Communicator& node) const;
  void choose_staging(const Communicator& node, TransportChoice choice);
  [[nodiscard]] bool on_any_rank(bool holds) const {
    return ranks_.allreduce(holds ? 1 : 0, ReduceOp::kMax) > 0;
  }

  Backend& backend_;
  Communicator ranks_;
  Index chunk_bytes_;
  Peers direct_{&backend_, MemoryKind::kDevice};
  Peers through_host_{&backend_, MemoryKind::kHost};
  bool mpi_reads_device_ = !backend_.is_gpu();
  // Whether any two ranks of the job are direct peers, any two share host memory, and any two are
  // neither.
  bool any_direct_ = false;
  bool any_through_host_ = false;
  bool any_through_mpi_ = false;
  std::string why_not_direct_;
  std::string why_not_shared_;
  std::shared_ptr<Index> bytes_sent_ = std::make_shared<Index>(0);
};

}  // namespace quench

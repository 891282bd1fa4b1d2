// How data gets from one rank's device to another's. Between the GPUs of a node it goes directly:
// kernels write into the other rank's memory, which CUDA IPC has opened. Elsewhere it is staged:
// kernels fill and empty buffers that MPI carries, on the device if MPI can read that and in pinned
// host memory if not.
#pragma once

#include <map>

#include "kernels/backend.hpp"
#include "solvers/comm/communicator.hpp"

namespace quench {

enum class TransportChoice : std::uint8_t { kAuto, kHost, kCudaAware, kIpc, kForcedCudaAware };

struct TransportOptions {
  TransportChoice choice = TransportChoice::kAuto;  // the CPU has only MPI
  Index chunk_bytes = Index{8} << 20;  // the size of a message, and of a write to a file
  int ranks_per_node = 0;              // if not 0, a node counts as several
};

// Device memory of the same size on every rank, which a rank's direct peers can write.
class PeerBuffer {
 public:
  // A buffer that no peer can write.
  explicit PeerBuffer(Buffer memory) : memory_(std::move(memory)) {}
  // Collective over `node`. Opens the memory of `peers`, which maps their ranks to their places in
  // the node. Fails on all of the node or on none.
  PeerBuffer(Backend& backend, const Communicator& node, const std::map<int, int>& peers,
             Index bytes);
  PeerBuffer(const PeerBuffer&) = delete;
  PeerBuffer& operator=(const PeerBuffer&) = delete;
  // The destructor is collective, unless a failure is ending the job.
  ~PeerBuffer();

  [[nodiscard]] std::byte* data() const { return memory_.get(); }
  [[nodiscard]] std::byte* of(int peer) const { return peers_.at(peer).get(); }

 private:
  void close_peers();

  Backend* backend_ = nullptr;
  std::optional<Communicator> node_;
  Buffer memory_;
  std::map<int, Buffer> peers_;
};

class Transport {
 public:
  // Collective. Throws an InputError if the choice is not available.
  Transport(Backend& backend, Communicator ranks, const TransportOptions& options);

  [[nodiscard]] Backend& backend() const { return backend_; }
  [[nodiscard]] const Communicator& ranks() const { return ranks_; }
  [[nodiscard]] Index chunk_bytes() const { return chunk_bytes_; }
  [[nodiscard]] std::string description() const;

  [[nodiscard]] bool spans_nodes() const { return spans_nodes_; }
  [[nodiscard]] bool is_direct(int peer) const { return direct_peers_.contains(peer); }
  // Whether any two ranks of this node are direct peers. All its ranks then make each
  // PeerBuffer together.
  [[nodiscard]] bool has_direct_peers() const { return node_.size() > 1; }
  [[nodiscard]] bool has_mpi_peers() const { return std::ssize(direct_peers_) + 1 < ranks_.size(); }

  // Collective.
  [[nodiscard]] std::unique_ptr<PeerBuffer> make_peer_buffer(Index bytes) const;
  // Collective. Waits until the devices of all direct peers, and this one, have done their work.
  void sync_node() const;

  // Memory that both operations and MPI can use.
  [[nodiscard]] Buffer allocate_mpi_staging(Index bytes) const;
  // The device must have finished with the messages' memory.
  [[nodiscard]] Transfers post(std::span<const Message> outgoing,
                               std::span<const Message> incoming) const {
    return ranks_.post(outgoing, incoming, chunk_bytes_);
  }

 private:
  void connect(const Communicator& node, TransportChoice choice);

  Backend& backend_;
  Communicator ranks_;
  Index chunk_bytes_;
  Communicator node_ = Communicator::self();  // the node's ranks, if any two are direct peers
  std::map<int, int> direct_peers_;           // each peer's place in the node, by its rank
  bool spans_nodes_ = false;
  bool any_direct_ = false;       // whether any two ranks of the job are direct peers
  bool any_through_mpi_ = false;  // whether any two are not
  std::string why_not_direct_;
  bool staging_is_on_device_ = false;
};

}  // namespace quench

#include "solvers/comm/transport.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <exception>

#include "solvers/base/errors.hpp"
#include "solvers/comm/peer_trial.hpp"

namespace quench {

PeerBuffer::PeerBuffer(Backend& backend, const Communicator& node, const std::map<int, int>& peers,
                       Index bytes)
    : backend_(&backend), node_(node) {
  SharedBuffer shared;
  node.run_or_fail_together([&] { shared = backend.allocate_shared(bytes); });
  memory_ = std::move(shared.memory);
  const std::vector<std::string> handles = node.gather(shared.handle);
  try {
    node.run_or_fail_together([&] {
      for (const auto& [rank, member] : peers) peers_[rank] = backend.open_shared(handles[member]);
    });
  } catch (const SharedError&) {
    close_peers();
    throw;
  }
}

// Memory must be closed everywhere before its owner frees it.
void PeerBuffer::close_peers() {
  backend_->synchronize();
  peers_.clear();
  node_.value().barrier();
}

PeerBuffer::~PeerBuffer() {
  if (!node_ || std::uncaught_exceptions() > 0) return;
  try {
    close_peers();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next call fails too
  }
}

Transport::Transport(Backend& backend, Communicator ranks, const TransportOptions& options)
    : backend_(backend), ranks_(std::move(ranks)), chunk_bytes_(options.chunk_bytes) {
  using enum TransportChoice;
  const Communicator node = options.ranks_per_node > 0
                                ? ranks_.group(ranks_.rank() / options.ranks_per_node)
                                : ranks_.on_this_node();
  spans_nodes_ = node.size() < ranks_.size();
  if (!backend.is_gpu()) return;
  if (ranks_.size() > 1 && (options.choice == kAuto || options.choice == kIpc)) {
    connect(node, options.choice);
  }
  any_through_mpi_ = ranks_.allreduce(has_mpi_peers() ? 1 : 0, ReduceOp::kMax) > 0;
  const bool is_asked_for = options.choice == kCudaAware || options.choice == kForcedCudaAware;
  if (!is_asked_for && (!any_through_mpi_ || options.choice == kHost)) return;
  // An MPI that cannot say is believed to be CUDA-aware only if the user says so.
  const bool is_aware =
      options.choice == kForcedCudaAware || MpiSession::is_cuda_aware().value_or(is_asked_for);
  staging_is_on_device_ = ranks_.allreduce(is_aware ? 1 : 0, ReduceOp::kMin) > 0;
  if (is_asked_for && !staging_is_on_device_) {
    throw InputError("--transport cuda-aware: " + MpiSession::library_version() +
                     " was built without CUDA, or has it switched off; use --transport auto, or "
                     "force-cuda-aware if you know better");
  }
}

void Transport::connect(const Communicator& node, TransportChoice choice) {
  const std::vector<double> members = node.gather(std::array{static_cast<double>(ranks_.rank())});
  const std::vector<std::string> faults = try_peers(backend_, node);
  std::string failure;
  for (int member = 0; member < node.size(); ++member) {
    const auto rank = static_cast<int>(members[member]);
    if (member == node.rank()) continue;
    if (faults[member].empty()) {
      direct_peers_[rank] = member;
    } else if (failure.empty()) {
      failure = fmt::format("between ranks {} and {}, {}", ranks_.rank(), rank, faults[member]);
    }
  }
  for (const std::string& any : ranks_.gather(failure)) {
    if (why_not_direct_.empty()) why_not_direct_ = any;
  }
  if (!why_not_direct_.empty() && choice == TransportChoice::kIpc)
    throw InputError("--transport ipc: " + why_not_direct_ + "; use --transport auto");
  const auto peers = static_cast<double>(direct_peers_.size());
  if (node.allreduce(peers, ReduceOp::kMax) > 0) node_ = node;
  any_direct_ = ranks_.allreduce(peers, ReduceOp::kMax) > 0;
}

std::string Transport::description() const {
  if (!backend_.is_gpu()) return "MPI";
  std::string staged = staging_is_on_device_ ? "cuda-aware (MPI on device memory)"
                                             : "host (MPI through pinned host memory)";
  if (!why_not_direct_.empty()) staged += ", because " + why_not_direct_;
  if (!any_direct_) return staged;
  std::string direct = "ipc (CUDA IPC)";
  if (!any_through_mpi_) return direct;
  return direct +
         (why_not_direct_.empty() ? " within nodes, and between them "
                                  : " where it works, and elsewhere ") +
         staged;
}

std::unique_ptr<PeerBuffer> Transport::make_peer_buffer(Index bytes) const {
  if (!has_direct_peers()) return std::make_unique<PeerBuffer>(backend_.allocate(bytes));
  try {
    return std::make_unique<PeerBuffer>(backend_, node_, direct_peers_, bytes);
  } catch (const SharedError& error) {
    if (spans_nodes_) throw std::runtime_error(error.what());  // only this node knows of it
    throw;
  }
}

void Transport::sync_node() const {
  if (!has_direct_peers()) return;
  backend_.synchronize();
  node_.barrier();
}

Buffer Transport::allocate_mpi_staging(Index bytes) const {
  return staging_is_on_device_ ? backend_.allocate(bytes) : backend_.allocate_host(bytes);
}

}  // namespace quench

#include "solvers/comm/transport.hpp"

#include <fmt/ranges.h>

#include "solvers/base/errors.hpp"
#include "solvers/comm/mpi_session.hpp"
#include "solvers/comm/peer_trial.hpp"

namespace quench {

Transport::Transport(Backend& backend, Communicator ranks, const TransportOptions& options)
    : backend_(backend), ranks_(std::move(ranks)), chunk_bytes_(options.chunk_bytes) {
  using enum TransportChoice;
  const Communicator node = options.ranks_per_node > 0
                                ? ranks_.group(ranks_.rank() / options.ranks_per_node)
                                : ranks_.on_this_node();
  direct_.is_whole_job = through_host_.is_whole_job = node.size() == ranks_.size();
  if (!backend.is_gpu()) return;
  if (ranks_.size() > 1 && (options.choice == kAuto || options.choice == kIpc)) {
    why_not_direct_ = connect(direct_, node);
    if (!why_not_direct_.empty() && options.choice == kIpc)
      throw InputError("--transport ipc: " + why_not_direct_ + "; use --transport auto");
  }
  choose_staging(node, options.choice);
  any_direct_ = on_any_rank(direct_.exist());
  any_through_host_ = on_any_rank(through_host_.exist());
  any_through_mpi_ = on_any_rank(std::ssize(direct_.places) + std::ssize(through_host_.places) + 1 <
                                 ranks_.size());
}

void Transport::choose_staging(const Communicator& node, TransportChoice choice) {
  using enum TransportChoice;
  const bool is_asked_for = choice == kCudaAware || choice == kForcedCudaAware;
  if (!is_asked_for && !on_any_rank(has_indirect_peers())) return;
  // An MPI that cannot say is believed to be CUDA-aware only if the user says so.
  const bool is_aware = choice == kForcedCudaAware ||
                        (choice != kHost && MpiSession::is_cuda_aware().value_or(is_asked_for));
  mpi_reads_device_ = !on_any_rank(!is_aware);
  if (mpi_reads_device_) return;
  if (is_asked_for) {
    throw InputError("--transport cuda-aware: " + MpiSession::library_version() +
                     " was built without CUDA, or has it switched off; use --transport auto, or "
                     "force-cuda-aware if you know better");
  }
  if (on_any_rank(std::ssize(direct_.places) + 1 < node.size()))
    why_not_shared_ = connect(through_host_, node);
}

std::string Transport::connect(Peers& peers, const Communicator& node) const {
  const std::vector<double> members = node.gather(std::array{static_cast<double>(ranks_.rank())});
  const std::vector<std::string> faults = try_peers(backend_, node, peers.memory);
  std::string failure;
  for (int place = 0; place < node.size(); ++place) {
    const auto rank = static_cast<int>(members[place]);
    if (place == node.rank() || is_direct(rank)) continue;
    if (faults[place].empty()) {
      peers.places[rank] = place;
    } else if (failure.empty()) {
      failure = fmt::format("between ranks {} and {}, {}", ranks_.rank(), rank, faults[place]);
    }
  }
  if (node.allreduce(peers.places.empty() ? 0 : 1, ReduceOp::kMax) > 0) peers.node = node;
  for (std::string& any : ranks_.gather(failure)) {
    if (!any.empty()) return std::move(any);
  }
  return {};
}

std::string Transport::description() const {
  if (!backend_.is_gpu()) return "MPI";
  std::vector<const char*> means;
  if (any_through_host_) means.push_back("shared pinned memory");
  if (any_through_mpi_ || means.empty()) means.push_back("MPI through pinned host memory");
  std::string staged = mpi_reads_device_ ? "cuda-aware (MPI on device memory)"
                                         : fmt::format("host ({})", fmt::join(means, ", or else "));
  const std::string& why = why_not_direct_.empty() ? why_not_shared_ : why_not_direct_;
  if (!why.empty()) staged += ", because " + why;
  if (!any_direct_) return staged;
  std::string direct = "ipc (CUDA IPC)";
  if (!any_through_mpi_ && !any_through_host_) return direct;
  return direct +
         (why.empty() ? " within nodes, and between them " : " where it works, and elsewhere ") +
         staged;
}

const char* Transport::route_to(int rank) const {
  if (!backend_.is_gpu()) return "mpi";
  if (is_direct(rank)) return "ipc";
  if (through_host_.contains(rank)) return "host-shared";
  return mpi_reads_device_ ? "cuda-aware" : "host-mpi";
}

Buffer Transport::allocate_mpi_staging(Index bytes) const {
  return mpi_reads_device_ && backend_.is_gpu() ? backend_.allocate(bytes)
                                                : backend_.allocate_host(bytes);
}

}  // namespace quench

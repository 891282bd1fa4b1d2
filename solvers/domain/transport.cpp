#include "solvers/domain/transport.hpp"

#include <algorithm>
#include <exception>

#include "solvers/errors.hpp"

namespace quench {

Window::Window(Backend& backend, const Communicator& node, std::span<const int> ranks, Index bytes)
    : backend_(&backend), node_(node) {
  SharedBuffer shared;
  node.agree([&] { shared = backend.allocate_shared(bytes); });
  memory_ = std::move(shared.memory);
  const std::vector<std::string> handles = node.gather(shared.handle);
  try {
    node.agree([&] {
      for (int member = 0; member < node.size(); ++member) {
        if (member != node.rank()) peers_[ranks[member]] = backend.open_shared(handles[member]);
      }
    });
  } catch (const SharedError&) {  // the run may go on by another route
    close_peers();
    throw;
  }
}

// Memory must be closed everywhere before its owner frees it.
void Window::close_peers() {
  backend_->synchronize();
  peers_.clear();
  node_.value().barrier();
}

Window::~Window() {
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
  const bool needs_mail = node_.size() < ranks_.size() && options.choice != kHost;
  if (!needs_mail && options.choice != kCudaAware) return;
  mail_is_on_device_ = ranks_.fold(MpiSession::is_cuda_aware() ? 1 : 0, Fold::kMin) > 0;
  if (options.choice == kCudaAware && !mail_is_on_device_) {
    throw InputError("--transport cuda-aware: " + MpiSession::library_version() +
                     " was built without CUDA, or has it switched off; use --transport auto");
  }
}

// Only trying tells whether it works: the cards may lack a link, or the scheduler may hide them.
void Transport::connect(const Communicator& node, TransportChoice choice) {
  const std::vector<double> members = node.gather(std::array{static_cast<double>(ranks_.rank())});
  const std::vector<int> node_ranks(members.begin(), members.end());
  std::string failure;
  try {
    if (node.size() > 1) const Window trial(backend_, node, node_ranks, 1);
  } catch (const SharedError& error) {
    failure = error.what();
  }
  why_not_direct_ = std::ranges::max(ranks_.gather(failure));
  if (why_not_direct_.empty()) {
    node_ = node;
    node_ranks_ = node_ranks;
    any_direct_ = ranks_.fold(node.size(), Fold::kMax) > 1;
  } else if (choice == TransportChoice::kIpc) {
    throw InputError("--transport ipc: " + why_not_direct_ + "; use --transport auto");
  }
}

std::string Transport::description() const {
  if (!backend_.is_gpu()) return "MPI";
  std::string mail = mail_is_on_device_ ? "cuda-aware (MPI on device memory)"
                                        : "host (MPI through pinned host memory)";
  if (!why_not_direct_.empty()) return mail + ", because " + why_not_direct_;
  if (!any_direct_) return mail;
  const std::string direct = "ipc (CUDA IPC)";
  return has_mail_peers() ? direct + " within nodes, and between them " + mail : direct;
}

bool Transport::is_direct(int peer) const { return std::ranges::binary_search(node_ranks_, peer); }

std::unique_ptr<Window> Transport::make_window(Index bytes) const {
  if (!has_direct_peers()) return std::make_unique<Window>(backend_.allocate(bytes));
  try {
    return std::make_unique<Window>(backend_, node_, node_ranks_, bytes);
  } catch (const SharedError& error) {
    if (has_mail_peers()) throw std::runtime_error(error.what());  // only this node knows of it
    throw;
  }
}

void Transport::meet() const {
  if (!has_direct_peers()) return;
  backend_.synchronize();
  node_.barrier();
}

Buffer Transport::allocate_mail(Index bytes) const {
  return mail_is_on_device_ ? backend_.allocate(bytes) : backend_.allocate_host(bytes);
}

}  // namespace quench

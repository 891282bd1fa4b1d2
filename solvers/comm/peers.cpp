#include "solvers/comm/peers.hpp"

#include <exception>
#include <utility>

#include "solvers/base/errors.hpp"

namespace quench {

template <class Owner>
SharedAmongPeers<Owner>::SharedAmongPeers(const Peers& peers, const Make& make, const Open& open)
    : peers_(peers) {
  try {
    std::string handle;
    peers.node.run_or_fail_together([&] { handle = make(own_); });
    const std::vector<std::string> handles = peers.node.gather(handle);
    peers.node.run_or_fail_together([&] {
      for (const auto& [rank, place] : peers.places) theirs_[rank] = open(handles[place]);
    });
  } catch (const SharedError& error) {
    close_theirs();
    if (!peers.is_whole_job) throw std::runtime_error(error.what());  // only this node knows of it
    throw;
  }
}

// A thing must be closed everywhere before its owner frees it.
template <class Owner>
void SharedAmongPeers<Owner>::close_theirs() {
  if (!peers_) return;
  peers_->backend->synchronize();
  theirs_.clear();
  peers_->node.barrier();
}

template <class Owner>
SharedAmongPeers<Owner>::~SharedAmongPeers() {
  if (std::uncaught_exceptions() > 0) return;
  try {
    close_theirs();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next call fails too
  }
}

template class SharedAmongPeers<Buffer>;
template class SharedAmongPeers<std::unique_ptr<Event>>;

std::unique_ptr<PeerBuffer> make_peer_buffer(const Peers& peers, Index bytes) {
  Backend& backend = *peers.backend;
  if (!peers.exist()) return std::make_unique<PeerBuffer>(backend.allocate(bytes));
  const auto make = [&](Buffer& own) {
    SharedBuffer shared = backend.allocate_shared(bytes, peers.memory);
    own = std::move(shared.memory);
    return shared.handle;
  };
  return std::make_unique<PeerBuffer>(peers, make, [&](const std::string& handle) {
    return backend.open_shared(handle, peers.memory);
  });
}

std::unique_ptr<PeerEvent> make_peer_event(const Peers& peers) {
  Backend& backend = *peers.backend;
  if (!peers.exist()) return std::make_unique<PeerEvent>(backend.make_event());
  const auto make = [&](std::unique_ptr<Event>& own) {
    SharedEvent shared = backend.make_shared_event();
    own = std::move(shared.event);
    return shared.handle;
  };
  return std::make_unique<PeerEvent>(
      peers, make, [&](const std::string& handle) { return backend.open_event(handle); });
}

void Handshake::signal(std::set<int> partners) {
  partners_ = std::move(partners);
  if (partners_.empty()) return;
  event_->own()->record(StreamId::kMain);
  std::vector<Message> empty;
  empty.reserve(partners_.size());
  for (const int partner : partners_) empty.push_back({{}, partner, kHandshakeTag});
  signals_ = ranks_.post(empty, empty, 1);
}

// A partner may have recorded its event again by now. That only makes the wait longer than needed:
// every wait is for work that is already queued, so no waits can form a cycle.
void Handshake::await(std::initializer_list<StreamId> streams) {
  signals_.wait();
  for (const int partner : std::exchange(partners_, {})) {
    for (const StreamId stream : streams) event_->of(partner)->hold_back(stream);
  }
}

}  // namespace quench

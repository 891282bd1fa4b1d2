// The ranks of a node that can open each other's memory, and the buffers and events that they
// share.
#pragma once

#include <map>

#include "kernels/backend.hpp"
#include "solvers/comm/communicator.hpp"

namespace quench {

struct Peers {
  Backend* backend;
  MemoryKind memory;
  // The node's ranks, if any two of them are peers. They make and drop all that they share
  // together.
  Communicator node = Communicator::self();
  bool is_whole_job = true;     // whether the job has no other node
  std::map<int, int> places{};  // each of this rank's peers' place in the node, by its rank

  [[nodiscard]] bool contains(int rank) const { return places.contains(rank); }
  [[nodiscard]] bool exist() const { return node.size() > 1; }
};

// A thing that each rank of a node has, and that its peers have opened. The constructor is
// collective, and so is the destructor, unless a failure is ending the job.
template <class Owner>
class SharedAmongPeers {
 public:
  using Thing = Owner::element_type;
  // Makes this rank's own, and gives its handle.
  using Make = std::function<std::string(Owner& own)>;
  using Open = std::function<Owner(const std::string& handle)>;

  // A thing that no peer can use.
  explicit SharedAmongPeers(Owner own) : own_(std::move(own)) {}
  SharedAmongPeers(const Peers& peers, const Make& make, const Open& open);
  SharedAmongPeers(const SharedAmongPeers&) = delete;
  SharedAmongPeers& operator=(const SharedAmongPeers&) = delete;
  ~SharedAmongPeers();

  [[nodiscard]] Thing* own() const { return own_.get(); }
  [[nodiscard]] Thing* of(int peer) const { return theirs_.at(peer).get(); }

 private:
  void close_theirs();

  std::optional<Peers> peers_;
  Owner own_;
  std::map<int, Owner> theirs_;
};

using PeerBuffer = SharedAmongPeers<Buffer>;
using PeerEvent = SharedAmongPeers<std::unique_ptr<Event>>;

// Collective. Without peers, these make plain device memory and a plain event.
std::unique_ptr<PeerBuffer> make_peer_buffer(const Peers& peers, Index bytes);
std::unique_ptr<PeerEvent> make_peer_event(const Peers& peers);

// Orders a stream after work that peers have queued. Each records an event, and then says so by
// MPI, so a host waits only for the other hosts to get that far, and never for a device.
class Handshake {
 public:
  // Collective. `ranks` is the job.
  Handshake(const Peers& peers, Communicator ranks)
      : ranks_(std::move(ranks)), event_(make_peer_event(peers)) {}

  // Marks the main stream's work so far. Each partner must in turn name this rank.
  void signal(std::set<int> partners);
  // Makes those streams wait for what the partners have marked, if there was a signal.
  void await(std::initializer_list<StreamId> streams);

 private:
  Communicator ranks_;
  std::unique_ptr<PeerEvent> event_;
  std::set<int> partners_;
  Transfers signals_;
};

}  // namespace quench

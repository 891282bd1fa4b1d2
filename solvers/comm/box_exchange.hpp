// Sends boxes of arrays to other ranks, by whichever route each pair has. A direct peer's box is
// written straight to its place. Any other goes in chunks through a ring of buffers, so that some
// chunks are made or copied while others travel. Events order the streams, and the host waits for
// its device only where MPI is to read or write a buffer.
#pragma once

#include <array>
#include <functional>
#include <variant>

#include "solvers/comm/transport.hpp"

namespace quench {

class BoxExchange {
 public:
  // Queues kernels that write an array's values on a part of a box.
  using Producer = std::function<void(const Block& part, const View& to)>;

  // Each view begins at the first point of its box. An empty box does not travel.
  struct Outgoing {
    int rank = 0;  // may be this one
    Block box{.count = {}};
    std::variant<View, const Producer*> values{};
    View landing{};  // the box's place in the memory of this rank or of a direct peer
  };
  struct Incoming {
    int rank = 0;
    Block box{.count = {}};
    View place{};
  };
  // One box leaves while another comes. A box must have the same round at both its ends.
  struct Round {
    Outgoing outgoing;
    Incoming incoming;
  };

  // Collective, with the same arguments on all ranks.
  BoxExchange(const Transport& transport, const ArrayType& type, Index chunk_points);

  // The points of a chunk, for boxes of up to `largest` whose `uncut` axes must stay whole.
  static Index chunk_points(const Transport& transport, const ArrayType& type,
                            const Index3& largest, AxisSet uncut);

  // Collective among the ranks that the rounds name. The boxes travel after the work that has been
  // queued so far, and beside any that is queued before finish(). A caller that knows that no rank
  // has work left on the places can spare the peers their wait for that.
  void start(std::vector<Round> rounds, AxisSet uncut = 0, bool places_are_idle = false);
  // Work that is queued after this finds the boxes in their places, and may change those that left.
  void finish();

 private:
  static constexpr int kSlots = 4;

  // The buffers and the messages of one chunk in each direction.
  struct Slot {
    int number = 0;
    Buffer on_device;  // where kernels write, if the send buffer is in pinned memory
    Buffer send_buffer;
    Buffer receive_buffer;
    std::unique_ptr<PeerBuffer> shared;
    std::unique_ptr<PeerEvent> filled;
    std::unique_ptr<PeerEvent> emptied;

    std::span<std::byte> message;  // what MPI is to send
    // Through shared memory, only the numbers of the other ends' slots travel by MPI.
    int senders_slot = 0;
    int receivers_slot = 0;
    Transfers arrival;
    Transfers departure;
  };

  void plan_chunks(const Round& round, AxisSet uncut);
  void advance_to(Index end);
  void fill(const Outgoing& chunk, Slot& slot);
  void post(const Round& chunks, Slot& slot);
  void complete(const Round& chunks, Slot& slot);
  void write_directly();
  void order(StreamId earlier, StreamId later);
  [[nodiscard]] bool is_shared(int rank) const { return transport_.host_peers().contains(rank); }
  // Whether MPI can take the box where it lies.
  [[nodiscard]] bool is_message(const View& view, const Block& box) const {
    return transport_.mpi_reads_device() && view.is_dense(box.count);
  }

  const Transport& transport_;
  ArrayType type_;
  Index chunk_points_;
  std::unique_ptr<Event> mark_;
  Handshake places_idle_;
  Handshake boxes_written_;
  std::array<Slot, kSlots> slots_;

  // The exchange in progress.
  std::vector<Outgoing> direct_;
  std::set<int> direct_partners_;
  std::vector<Round> chunks_;
  Index next_chunk_ = 0;
  bool copies_ = false;  // whether it uses the streams for copies
};

}  // namespace quench

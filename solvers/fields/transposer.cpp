#include "solvers/fields/transposer.hpp"

#include <algorithm>

#include "solvers/mesh/chunks.hpp"

namespace quench {

Transposer::Transposer(const Transport& transport, const Decomposition& split,
                       const ArrayType& type)
    : transport_(transport),
      split_(split),
      type_(type),
      rank_(transport.ranks().rank()),
      copy_(transport.backend().prepare_copy(type, type)) {
  if (!transport.has_mpi_peers()) return;
  rounds_ = {plan_rounds(Layout::kPrimary), plan_rounds(Layout::kTransposed)};
  Index bytes = 0;
  for (const std::vector<Round>& rounds : rounds_) {
    for (const Round& round : rounds) {
      bytes = std::max({bytes, type.bytes(round.sent.count), type.bytes(round.received.count)});
    }
  }
  for (Slot& slot : slots_) {
    slot = {transport.allocate_mpi_staging(bytes),
            transport.allocate_mpi_staging(bytes),
            transport.backend().make_event(),
            {}};
  }
}

Block Transposer::peer_block(Layout from, int sender, int receiver) const {
  const int axis = split_.split_axis(other(from));
  const Block theirs = split_.block(other(from), receiver);
  return split_.block(from, sender).slice(axis, theirs.first[axis], theirs.count[axis]);
}

// Every rank has the same number of rounds, so a chunk has the same round at both ends.
std::vector<Transposer::Round> Transposer::plan_rounds(Layout from) const {
  const int size = split_.ranks();
  // Chunks follow the sender's layers, as a sweep along another axis finishes them. But rows along
  // x should stay long, and the sweep along y that feeds slabs along x can take any part.
  AxisSet uncut = axis_bit(split_.whole_axis());
  if (split_.whole_axis() != 1) uncut |= axis_bit(split_.split_axis(other(from)));
  const auto chunks = [&](int sender, int receiver) {
    return chunks_of(peer_block(from, sender, receiver),
                     transport_.chunk_bytes() / type_.element_bytes(), uncut);
  };
  std::size_t most = 0;  // slabs have at most two thicknesses: the first's and the last's
  for (const int sender : {0, size - 1}) {
    for (const int receiver : {0, size - 1}) most = std::max(most, chunks(sender, receiver).size());
  }
  std::vector<Round> rounds;
  for (int distance = 1; distance < size; ++distance) {
    const int receiver = (rank_ + distance) % size;
    const int sender = (rank_ + size - distance) % size;
    std::vector<Block> sent;
    std::vector<Block> received;
    if (!transport_.is_direct(receiver)) sent = chunks(rank_, receiver);
    if (!transport_.is_direct(sender)) received = chunks(sender, rank_);
    sent.resize(most, {.count = {}});
    received.resize(most, {.count = {}});
    for (std::size_t i = 0; i < most; ++i)
      rounds.push_back({receiver, sent[i], sender, received[i]});
  }
  return rounds;
}

View Transposer::place_of(const Block& part, std::byte* memory, Layout layout, int rank) const {
  const Block block = split_.block(layout, rank);
  return View::dense(memory, type_, block.count).narrowed(block, part);
}

Transposer::Source Transposer::copy_of(const View& array, Layout layout) const {
  return [this, array, own = split_.block(layout, rank_)](const Block& part, const View& to) {
    copy_->run({part, std::array{to, array.narrowed(own, part)}, {}});
  };
}

// Once a chunk is packed, the slot's receive buffer has also been unpacked, and can be used again.
void Transposer::post(const Round& round, Slot& slot) {
  const auto messages = [&](const Buffer& buffer, const Block& chunk, int peer) {
    const std::span bytes(buffer.get(), type_.bytes(chunk.count));
    return std::vector(bytes.empty() ? 0 : 1, Message{bytes, peer, 0});
  };
  slot.packed->wait();
  slot.transfers = transport_.post(messages(slot.send_buffer, round.sent, round.receiver),
                                   messages(slot.recv_buffer, round.received, round.sender));
}

// Each rank starts with the next, so that no link carries the whole node's data at once.
void Transposer::write_directly(const Source& source, Layout from, const PeerBuffer& to) const {
  for (int distance = 1; distance <= split_.ranks(); ++distance) {
    const int peer = (rank_ + distance) % split_.ranks();
    if (peer != rank_ && !transport_.is_direct(peer)) continue;
    const Block part = peer_block(from, rank_, peer);
    source(part, place_of(part, peer == rank_ ? to.data() : to.of(peer), other(from), peer));
  }
}

void Transposer::run(const Source& source, Layout from, const PeerBuffer& to) {
  const std::vector<Round>& rounds = rounds_[static_cast<int>(from)];
  const Index count = std::ssize(rounds);
  for (Index i = 0; i < count + kSlots; ++i) {
    Slot& slot = slots_[i % kSlots];
    if (i >= kSlots) {
      slot.transfers.wait();
      const Block& chunk = rounds[i - kSlots].received;
      const std::array views{place_of(chunk, to.data(), other(from), rank_),
                             View::dense(slot.recv_buffer.get(), type_, chunk.count)};
      if (chunk.points() > 0) copy_->run({chunk, views, {}});
    }
    if (i < count) {
      const Block& chunk = rounds[i].sent;
      if (chunk.points() > 0)
        source(chunk, View::dense(slot.send_buffer.get(), type_, chunk.count));
      slot.packed->record();
    }
    if (i > 0 && i <= count) post(rounds[i - 1], slots_[(i - 1) % kSlots]);
    if (i == count) write_directly(source, from, to);
  }
  transport_.sync_node();
}

}  // namespace quench

#include "solvers/fields/transposer.hpp"

#include <algorithm>

namespace quench {

Transposer::Transposer(const Transport& transport, const Decomposition& split,
                       const ArrayType& type)
    : transport_(transport),
      split_(split),
      type_(type),
      rank_(transport.ranks().rank()),
      copy_(transport.backend().prepare_copy(type, type)),
      exchange_(transport, type, chunk_points()) {}

Block Transposer::peer_block(Layout from, int sender, int receiver) const {
  const int axis = split_.split_axis(other(from));
  const Block theirs = split_.block(other(from), receiver);
  return split_.block(from, sender).slice(axis, theirs.first[axis], theirs.count[axis]);
}

// Chunks follow the sender's layers, as a sweep along another axis finishes them. But rows along x
// should stay long, and the sweep along y that feeds slabs along x can take any part.
AxisSet Transposer::uncut_axes(Layout from) const {
  const int whole = split_.whole_axis();
  return axis_bit(whole) | (whole == 1 ? 0 : axis_bit(split_.split_axis(other(from))));
}

// The size of a chunk is the same on all ranks, and follows the first rank's slabs, which are the
// thickest.
Index Transposer::chunk_points() const {
  const auto leaving = [&](Layout from) {
    return BoxExchange::chunk_points(transport_, type_, peer_block(from, 0, 0).count,
                                     uncut_axes(from));
  };
  return std::max(leaving(Layout::kPrimary), leaving(Layout::kTransposed));
}

View Transposer::place_of(const Block& part, std::byte* memory, Layout layout, int rank) const {
  return split_.box(layout, rank).view(memory, type_).narrowed(split_.block(layout, rank), part);
}

Transposer::Source Transposer::copy_of(const View& array, Layout layout) const {
  return [this, array, own = split_.block(layout, rank_)](const Block& part, const View& to) {
    copy_->run({part, std::array{to, array.narrowed(own, part)}, {}});
  };
}

// Each rank starts with the next, so that no link carries the whole node's data at once.
void Transposer::run(const Source& source, Layout from, const PeerBuffer& to, bool to_is_idle) {
  const int size = split_.ranks();
  std::vector<BoxExchange::Round> rounds;
  for (int distance = 1; distance <= size; ++distance) {
    const int receiver = (rank_ + distance) % size;
    const int sender = (rank_ + size - distance) % size;
    const Block sent = peer_block(from, rank_, receiver);
    const Block received = peer_block(from, sender, rank_);
    std::byte* theirs = receiver == rank_ ? to.own() : nullptr;
    if (transport_.is_direct(receiver)) theirs = to.of(receiver);
    rounds.push_back(
        {{receiver, sent, &source, theirs ? place_of(sent, theirs, other(from), receiver) : View{}},
         {sender, received, place_of(received, to.own(), other(from), rank_)}});
  }
  exchange_.start(std::move(rounds), uncut_axes(from), to_is_idle);
  exchange_.finish();
}

}  // namespace quench

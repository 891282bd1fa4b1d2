#include "solvers/comm/box_exchange.hpp"

#include <algorithm>
#include <utility>

#include "solvers/mesh/chunks.hpp"

namespace quench {
namespace {

Message number_message(int& number, int rank, int tag) {
  return {std::as_writable_bytes(std::span(&number, 1)), rank, tag};
}

}  // namespace

using enum StreamId;

BoxExchange::BoxExchange(const Transport& transport, const ArrayType& type, Index chunk_points)
    : transport_(transport),
      type_(type),
      chunk_points_(chunk_points),
      mark_(transport.backend().make_event()),
      places_idle_(transport.direct_peers(), transport.ranks()),
      boxes_written_(transport.direct_peers(), transport.ranks()) {
  const Peers& sharers = transport.host_peers();
  if (!transport.has_indirect_peers() && !sharers.exist()) return;
  const Index bytes = chunk_points * type.element_bytes();
  for (int number = 0; Slot & slot : slots_) {
    slot.number = number++;
    if (!transport.mpi_reads_device()) slot.on_device = transport.backend().allocate(bytes);
    slot.send_buffer = transport.allocate_mpi_staging(bytes);
    slot.receive_buffer = transport.allocate_mpi_staging(bytes);
    if (sharers.exist()) slot.shared = make_peer_buffer(sharers, bytes);
    slot.filled = make_peer_event(sharers);
    slot.emptied = make_peer_event(sharers);
  }
}

Index BoxExchange::chunk_points(const Transport& transport, const ArrayType& type,
                                const Index3& largest, AxisSet uncut) {
  Index least = 1;
  for (int axis = 0; axis < kAxes; ++axis) least *= uncut & axis_bit(axis) ? largest[axis] : 1;
  return std::clamp(transport.chunk_bytes() / type.element_bytes(), least,
                    Block{.count = largest}.points());
}

void BoxExchange::order(StreamId earlier, StreamId later) {
  mark_->record(earlier);
  mark_->hold_back(later);
}

void BoxExchange::plan_chunks(const Round& round, AxisSet uncut) {
  const auto& [outgoing, incoming] = round;
  const std::size_t first = chunks_.size();
  const std::vector<Block> sent = chunks_of(outgoing.box, chunk_points_, uncut);
  const std::vector<Block> received = chunks_of(incoming.box, chunk_points_, uncut);
  chunks_.resize(first + std::max(sent.size(), received.size()));
  for (std::size_t i = first; const Block& part : sent) {
    Outgoing& chunk = chunks_[i++].outgoing = {outgoing.rank, part, outgoing.values};
    if (View* const view = std::get_if<View>(&chunk.values))
      *view = view->narrowed(outgoing.box, part);
  }
  for (std::size_t i = first; const Block& part : received)
    chunks_[i++].incoming = {incoming.rank, part, incoming.place.narrowed(incoming.box, part)};
}

void BoxExchange::start(std::vector<Round> rounds, AxisSet uncut, bool places_are_idle) {
  const int own = transport_.ranks().rank();
  const auto is_direct = [&](int rank, const Block& box) {
    if (box.points() == 0 || (rank != own && !transport_.is_direct(rank))) return false;
    if (rank != own) direct_partners_.insert(rank);
    return true;
  };
  for (Round& round : rounds) {
    auto& [outgoing, incoming] = round;
    if (outgoing.rank != own) transport_.count_sent(outgoing.box.points() * type_.element_bytes());
    if (is_direct(outgoing.rank, outgoing.box)) direct_.push_back(std::exchange(outgoing, {}));
    if (is_direct(incoming.rank, incoming.box)) incoming = {};
    plan_chunks(round, uncut);
  }
  copies_ = !chunks_.empty() || std::ranges::any_of(direct_, [](const Outgoing& box) {
    return std::holds_alternative<View>(box.values);
  });
  if (copies_) {
    order(kMain, kOutbound);
    mark_->hold_back(kInbound);
  }
  if (!places_are_idle) places_idle_.signal(direct_partners_);
  // On a GPU, posting may wait for the device, which should first be given the caller's work.
  if (!transport_.backend().is_gpu()) advance_to(kSlots);
}

void BoxExchange::finish() {
  advance_to(kSlots);
  write_directly();
  advance_to(std::ssize(chunks_) + kSlots);
  if (copies_) {
    order(kOutbound, kMain);
    order(kInbound, kMain);
  }
  boxes_written_.signal(std::exchange(direct_partners_, {}));
  boxes_written_.await({kMain});
  direct_.clear();
  chunks_.clear();
  next_chunk_ = 0;
}

void BoxExchange::write_directly() {
  places_idle_.await({kMain, kOutbound});
  for (const auto& [rank, box, values, landing] : direct_) {
    if (const View* const view = std::get_if<View>(&values)) {
      transport_.backend().copy_box(landing, *view, box.count, kOutbound);
    } else {
      (*std::get<const Producer*>(values))(box, landing);
    }
  }
}

// A chunk is posted only once the next has been queued, so the device has work while the host
// waits. A rank blocks only on a chunk that comes before all that it has yet to post, and all ranks
// order their chunks alike, so there is no deadlock.
void BoxExchange::advance_to(Index end) {
  const Index count = std::ssize(chunks_);
  for (Index& i = next_chunk_; i < end; ++i) {
    if (i >= kSlots) complete(chunks_[i - kSlots], slots_[i % kSlots]);
    if (i < count) fill(chunks_[i].outgoing, slots_[i % kSlots]);
    if (i > 0 && i <= count) post(chunks_[i - 1], slots_[(i - 1) % kSlots]);
  }
}

void BoxExchange::fill(const Outgoing& chunk, Slot& slot) {
  const auto& [rank, box, values, landing] = chunk;
  Event& filled = *slot.filled->own();
  if (box.points() > 0) {
    View from =
        View::dense((slot.on_device ? slot.on_device : slot.send_buffer).get(), type_, box.count);
    if (const View* const view = std::get_if<View>(&values)) {
      from = *view;
    } else {
      filled.hold_back(kMain);  // The slot's last chunk must have left the device.
      (*std::get<const Producer*>(values))(box, from);
      order(kMain, kOutbound);
    }
    std::byte* buffer = from.data;
    if (!is_message(from, box)) {
      buffer = is_shared(rank) ? slot.shared->own() : slot.send_buffer.get();
      transport_.backend().copy_box(View::dense(buffer, type_, box.count), from, box.count,
                                    kOutbound);
    }
    slot.message = std::span(buffer, type_.bytes(box.count));
  }
  filled.record(kOutbound);
}

void BoxExchange::post(const Round& chunks, Slot& slot) {
  const auto& [outgoing, incoming] = chunks;
  const auto await_buffers = [&] {
    slot.filled->own()->wait();
    slot.emptied->own()->wait();
  };
  if (incoming.box.points() > 0) {
    Message message = number_message(slot.senders_slot, incoming.rank, kFilledTag);
    if (!is_shared(incoming.rank)) {
      await_buffers();
      const bool lands_in_place = is_message(incoming.place, incoming.box);
      message.bytes = std::span(lands_in_place ? incoming.place.data : slot.receive_buffer.get(),
                                type_.bytes(incoming.box.count));
    }
    slot.arrival = transport_.post({}, {&message, 1});
  }
  if (outgoing.box.points() == 0) return;
  if (is_shared(outgoing.rank)) {
    slot.departure = transport_.post(
        std::array{number_message(slot.number, outgoing.rank, kFilledTag)},
        std::array{number_message(slot.receivers_slot, outgoing.rank, kEmptiedTag)});
  } else {
    await_buffers();
    slot.departure =
        transport_.post(std::array{Message{slot.message, outgoing.rank, kFilledTag}}, {});
  }
}

void BoxExchange::complete(const Round& chunks, Slot& slot) {
  const auto& [rank, box, place] = chunks.incoming;
  slot.arrival.wait();
  if (box.points() > 0 && !is_message(place, box)) {
    std::byte* buffer = slot.receive_buffer.get();
    if (is_shared(rank)) {
      const Slot& theirs = slots_.at(slot.senders_slot);
      theirs.filled->of(rank)->hold_back(kInbound);
      buffer = theirs.shared->of(rank);
    }
    transport_.backend().copy_box(place, View::dense(buffer, type_, box.count), box.count,
                                  kInbound);
    slot.emptied->own()->record(kInbound);
    if (is_shared(rank))
      transport_.post(std::array{number_message(slot.number, rank, kEmptiedTag)}, {}).wait();
  }
  slot.departure.wait();
  if (const Outgoing& sent = chunks.outgoing; sent.box.points() > 0 && is_shared(sent.rank))
    slots_.at(slot.receivers_slot).emptied->of(sent.rank)->hold_back(kOutbound);
}

}  // namespace quench

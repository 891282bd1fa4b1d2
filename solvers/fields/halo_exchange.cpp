#include "solvers/fields/halo_exchange.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

namespace quench {

using formula::Offset;

namespace {

constexpr int kDirections = 27;

Index next_id() {
  static std::atomic<Index> last = 0;
  return ++last;
}

Offset direction_of(int number) { return {number % 3 - 1, number / 3 % 3 - 1, number / 9 - 1}; }
int number_of(const Offset& step) { return 13 + step[0] + 3 * step[1] + 9 * step[2]; }

std::optional<int> rank_towards(const Domain& domain, AxisSet periodic, const Offset& direction) {
  const Index3& parts = domain.split().process_grid();
  const Index3 place = domain.split().place_of(domain.ranks().rank());
  Index rank = 0;
  for (int axis = kAxes - 1; axis >= 0; --axis) {
    const Index next = place[axis] + direction[axis];
    const bool leaves = next < 0 || next >= parts[axis];
    if (leaves && (parts[axis] == 1 || !(periodic & axis_bit(axis)))) return std::nullopt;
    rank = rank * parts[axis] + (next + parts[axis]) % parts[axis];
  }
  return static_cast<int>(rank);
}

// The layers of `box` just inside its side in that direction, or just outside it.
Block layers(Block box, const Offset& direction, int depth, bool outside) {
  for (int axis = 0; axis < kAxes; ++axis) {
    if (direction[axis] < 0) box = box.slice(axis, outside ? -depth : 0, depth);
    if (direction[axis] > 0) box = box.slice(axis, box.count[axis] - (outside ? 0 : depth), depth);
  }
  return box;
}

}  // namespace

HaloExchange::HaloExchange(Domain& domain, AxisSet periodic, const ArrayType& type)
    : domain_(domain), id_(next_id()), type_(type) {
  for (int axis = 0; axis < kAxes; ++axis) {
    if (domain.split().process_grid()[axis] > 1 || domain.grid().points[axis] == 1) continue;
    wrapped_ |= periodic & axis_bit(axis);
  }
  for (int number = 0; number < kDirections; ++number) {
    const std::optional<int> rank = rank_towards(domain, periodic, direction_of(number));
    if (rank && *rank != domain.ranks().rank())
      neighbours_.push_back({direction_of(number), *rank});
  }
  if (wrapped_ == 0 && neighbours_.empty()) return;
  copies_[type_.element_bytes()] = domain.prepare_copy(type_);
  packed_ = domain.backend().make_event();
  place_recv_buffers();
}

void HaloExchange::place_recv_buffers() {
  constexpr Index kAlignment = 32;  // in points
  const Decomposition& split = domain_.split();
  std::array<Index, kDirections> starts{};
  for (int number = 0; number < kDirections; ++number) {
    starts[number] = recv_points_;
    const Offset direction = direction_of(number);
    Index points = direction == Offset{} ? 0 : 1;
    Index depth = 1;  // an edge is as wide as it is deep
    for (int axis = 0; axis < kAxes; ++axis) {
      if (direction[axis] == 0) {
        const PaddedBox largest = split.box(Layout::kPrimary, 0);
        points *= largest.count[axis] + 2 * largest.halo[axis];
      } else {
        points *= split.process_grid()[axis] > 1
                      ? std::exchange(depth, std::ranges::max(split.halo()))
                      : 0;
      }
    }
    recv_points_ += ceil_div(points, kAlignment) * kAlignment;
  }
  for (Neighbour& neighbour : neighbours_) {
    neighbour.recv_buffer = starts[number_of(neighbour.direction)];
    neighbour.their_recv_buffer = starts[kDirections - 1 - number_of(neighbour.direction)];
  }
}

void HaloExchange::reserve(Index layers) {
  if (layers <= layers_) return;
  layers_ = layers;
  const Transport& transport = domain_.transport();
  const Index bytes = 2 * recv_points_ * layers * type_.element_bytes();
  direct_.reset();
  if (const Peers& peers = transport.direct_peers(); peers.exist()) {
    direct_ = make_peer_buffer(peers, bytes);
    if (!written_) written_.emplace(peers, transport.ranks());
  }
  if (transport.has_indirect_peers()) mpi_staging_ = transport.allocate_mpi_staging(bytes);
}

bool HaloExchange::faces_rank(int axis, int side) const {
  Offset direction{};
  direction[axis] = 2 * side - 1;
  return std::ranges::count(neighbours_, direction, &Neighbour::direction) > 0;
}

void HaloExchange::copy(const View& to, const View& from, const Index3& count) {
  std::unique_ptr<Operation>& copy = copies_[to.element_bytes];
  const ArrayType real{kReal, type_.precision};
  if (!copy) copy = domain_.prepare_copy(real);
  copy->run({{.count = count}, std::array{to, from}, {}});
}

// Gives the box with the halos that are now filled. Later copies take those along, as corners.
Block HaloExchange::wrap_locally(std::span<const View> arrays, const Index3& count, int depth) {
  Block box{.count = count};
  for (const int axis : axes_in(wrapped_)) {
    for (const int side : {-1, 1}) {
      const Block halo = box.slice(axis, side < 0 ? -depth : count[axis], depth);
      for (const View& array : arrays) {
        const View to = array.narrowed({}, halo);
        copy(to, to.shifted(axis, -side * count[axis]), halo.count);
      }
    }
    box = box.slice(axis, -depth, count[axis] + Index{2} * depth);
  }
  return box;
}

void HaloExchange::start(std::span<const View> arrays, const Index3& count, int depth) {
  start_exchange(arrays, wrap_locally(arrays, count, depth), depth);
}

void HaloExchange::start_exchange(std::span<const View> arrays, const Block& box, int depth) {
  if (neighbours_.empty() || arrays.empty()) return;
  reserve(std::ssize(arrays) * depth);
  const Index unit = layers_ * type_.element_bytes();
  const Index set_bytes = recv_points_ * unit;
  buffer_parity_ = 1 - buffer_parity_;

  std::set<int> direct_neighbours;
  for (const auto& [direction, rank, recv_buffer, their_recv_buffer] : neighbours_) {
    const bool is_direct = domain_.transport().is_direct(rank);
    std::byte* const in =
        (is_direct ? direct_->own() + buffer_parity_ * set_bytes : mpi_staging_.get()) +
        recv_buffer * unit;
    std::byte* const out =
        is_direct ? direct_->of(rank) + buffer_parity_ * set_bytes + their_recv_buffer * unit
                  : in + set_bytes;
    const Block inside = layers(box, direction, depth, false);
    const Block outside = layers(box, direction, depth, true);
    Index bytes = 0;
    for (const View& array : arrays) {
      const ArrayType type{type_.complex && array.element_bytes == type_.element_bytes(),
                           type_.precision};
      copy(View::dense(out + bytes, type, inside.count), array.narrowed({}, inside), inside.count);
      unpacks_.push_back(
          {array.narrowed({}, outside), View::dense(in + bytes, type, inside.count), inside.count});
      // Rounded up, so that a complex array after a real one is aligned.
      bytes += ceil_div(type.bytes(inside.count), type_.element_bytes()) * type_.element_bytes();
    }
    domain_.transport().count_sent(bytes);
    if (is_direct) {
      direct_neighbours.insert(rank);
    } else {
      outgoing_.push_back({std::span(out, bytes), rank, number_of(direction)});
      incoming_.push_back({std::span(in, bytes), rank, kDirections - 1 - number_of(direction)});
    }
  }
  if (written_) written_->signal(std::move(direct_neighbours));
  if (outgoing_.empty()) return;
  // A device that is still packing gets the caller's work first, to do while the messages travel.
  packed_->record(StreamId::kMain);
  if (packed_->query()) post();
}

void HaloExchange::post() {
  if (outgoing_.empty()) return;
  packed_->wait();
  transfers_ = domain_.transport().post(outgoing_, incoming_);
  outgoing_.clear();
  incoming_.clear();
}

void HaloExchange::finish() {
  post();
  transfers_.wait();
  if (written_) written_->await({StreamId::kMain});
  for (const auto& [halo, message, count] : unpacks_) copy(halo, message, count);
  unpacks_.clear();
}

}  // namespace quench

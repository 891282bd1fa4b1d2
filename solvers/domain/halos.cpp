#include "solvers/domain/halos.hpp"

#include <algorithm>

namespace quench {

using formula::Offset;

namespace {

constexpr int kDirections = 27;

Offset direction_of(int number) { return {number % 3 - 1, number / 3 % 3 - 1, number / 9 - 1}; }
int number_of(const Offset& step) { return 13 + step[0] + 3 * step[1] + 9 * step[2]; }

std::optional<int> rank_towards(const Domain& domain, AxisSet periodic, const Offset& direction) {
  const Index3& parts = domain.split().parts();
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

Halos::Halos(Domain& domain, AxisSet periodic, Precision precision)
    : domain_(domain), type_{false, precision} {
  for (int axis = 0; axis < kAxes; ++axis) {
    if (domain.split().parts()[axis] > 1 || domain.grid().points[axis] == 1) continue;
    wrapped_ |= periodic & axis_bit(axis);
  }
  for (int number = 0; number < kDirections; ++number) {
    const std::optional<int> rank = rank_towards(domain, periodic, direction_of(number));
    if (rank && *rank != domain.ranks().rank())
      neighbours_.push_back({direction_of(number), *rank});
  }
  if (wrapped_ == 0 && neighbours_.empty()) return;
  copy_ = prepare_copy(domain.backend(), type_, type_);
}

bool Halos::faces_rank(int axis, int side) const {
  Offset direction{};
  direction[axis] = 2 * side - 1;
  return std::ranges::count(neighbours_, direction, &Neighbour::direction) > 0;
}

void Halos::copy(const View& to, const View& from, const Index3& count) {
  copy_->run({{.count = count}, std::array{to, from}, {}});
}

// Gives the box with the halos that are now filled. Later copies take those along, as corners.
Block Halos::wrap_locally(std::span<const View> arrays, const Index3& count, int depth) {
  Block box{.count = count};
  for (int axis = 0; axis < kAxes; ++axis) {
    if (!(wrapped_ & axis_bit(axis))) continue;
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

void Halos::start(std::span<const View> arrays, const Index3& count, int depth) {
  const Block box = wrap_locally(arrays, count, depth);
  if (neighbours_.empty() || arrays.empty()) return;
  const auto bytes_towards = [&](const Neighbour& neighbour) {
    return std::ssize(arrays) * type_.bytes(layers(box, neighbour.direction, depth, false).count);
  };
  Index bytes = 0;
  for (const Neighbour& neighbour : neighbours_) bytes += bytes_towards(neighbour);
  if (bytes > message_bytes_) {
    messages_ = domain_.backend().allocate_host(2 * bytes);
    message_bytes_ = bytes;
  }

  std::vector<Message> outgoing;
  std::vector<Message> incoming;
  std::byte* next = messages_.get();
  for (const Neighbour& neighbour : neighbours_) {
    const auto size = static_cast<std::size_t>(bytes_towards(neighbour));
    const int tag = number_of(neighbour.direction);
    outgoing.push_back({{next, size}, neighbour.rank, tag});
    incoming.push_back({{next + message_bytes_, size}, neighbour.rank, kDirections - 1 - tag});
    const Block inside = layers(box, neighbour.direction, depth, false);
    const Block outside = layers(box, neighbour.direction, depth, true);
    for (const View& array : arrays) {
      copy(View::dense(next, type_, inside.count), array.narrowed({}, inside), inside.count);
      deliveries_.push_back({array.narrowed({}, outside),
                             View::dense(next + message_bytes_, type_, inside.count),
                             inside.count});
      next += type_.bytes(inside.count);
    }
  }
  domain_.backend().synchronize();
  transfers_ = domain_.ranks().post(outgoing, incoming);
}

void Halos::finish() {
  transfers_.wait();
  for (const auto& [halo, message, count] : deliveries_) copy(halo, message, count);
  deliveries_.clear();
}

}  // namespace quench

#include "solvers/domain/transposer.hpp"

#include <algorithm>

namespace quench {

Transposer::Transposer(Backend& backend, Communicator ranks, const Decomposition& split,
                       const ArrayType& type, Index chunk_bytes)
    : backend_(backend),
      ranks_(std::move(ranks)),
      split_(split),
      type_(type),
      chunk_bytes_(std::min(chunk_bytes, split.bytes(type))),
      outgoing_(backend.allocate_host(chunk_bytes_)),
      incoming_(backend.allocate_host(chunk_bytes_)) {}

Transposer::Overlap Transposer::overlap(std::byte* data, Layout layout, int peer) const {
  const int axis = split_.split_axis(other(layout));
  const Block mine = split_.block(layout, ranks_.rank());
  const Block theirs = split_.block(other(layout), peer);
  const View view = View::dense(data, type_, mine.count);
  const Index step = view.stride[axis] * view.element_bytes;
  return {view.shifted(axis, theirs.first[axis]).data, step * mine.count[axis],
          step * theirs.count[axis], mine.points() / (view.stride[axis] * mine.count[axis])};
}

// Copies between `chunk` and the bytes of `part` from `begin` on: a partial row, whole rows, and
// another partial row.
void Transposer::stage(const Overlap& part, Index begin, std::span<std::byte> chunk,
                       bool outgoing) {
  while (!chunk.empty()) {
    const Index column = begin % part.row_bytes;
    const Index width = std::min(part.row_bytes - column, std::ssize(chunk));
    const Index rows = width == part.row_bytes ? std::ssize(chunk) / width : 1;
    std::byte* const place = part.data + begin / part.row_bytes * part.pitch + column;
    backend_.copy(outgoing ? RowCopy{chunk.data(), width, place, part.pitch, width, rows}
                           : RowCopy{place, part.pitch, chunk.data(), width, width, rows});
    begin += width * rows;
    chunk = chunk.subspan(width * rows);
  }
}

void Transposer::run(std::byte* from, Layout from_layout, std::byte* to) {
  const int size = ranks_.size();
  const int rank = ranks_.rank();

  // What stays on this rank is copied straight across, a long row of one side at a time.
  const Overlap kept_from = overlap(from, from_layout, rank);
  const Overlap kept_to = overlap(to, other(from_layout), rank);
  const bool from_is_finer = kept_from.rows >= kept_to.rows;
  const Overlap& finer = from_is_finer ? kept_from : kept_to;
  const Overlap& coarser = from_is_finer ? kept_to : kept_from;
  for (Index row = 0; row < coarser.rows; ++row) {
    stage(finer, row * coarser.row_bytes,
          {coarser.data + row * coarser.pitch, static_cast<std::size_t>(coarser.row_bytes)},
          from_is_finer);
  }

  for (int distance = 1; distance < size; ++distance) {
    const int receiver = (rank + distance) % size;
    const int sender = (rank + size - distance) % size;
    const Overlap sent = overlap(from, from_layout, receiver);
    const Overlap received = overlap(to, other(from_layout), sender);
    for (Index begin = 0; begin < std::max(sent.bytes(), received.bytes()); begin += chunk_bytes_) {
      const auto chunk_of = [&](const Buffer& buffer, const Overlap& part) {
        return std::span(buffer.get(), std::clamp(part.bytes() - begin, Index{0}, chunk_bytes_));
      };
      stage(sent, begin, chunk_of(outgoing_, sent), true);
      backend_.synchronize();
      ranks_.exchange(chunk_of(outgoing_, sent), receiver, chunk_of(incoming_, received), sender);
      stage(received, begin, chunk_of(incoming_, received), false);
    }
  }
}

}  // namespace quench

#include "io/vtk/pieces.hpp"

#include <algorithm>
#include <cstring>

namespace quench::io::vtk {
namespace {

Block held_by(int rank, const Decomposition& split, const Lattice& lattice) {
  const Block piece = thinned(split.block(Layout::kHome, rank), lattice.stride);
  return {lattice.place_of(piece), piece.count};
}

// With the planes that follow it. Empty if the rank has no cell to write.
Block written_by(int rank, const Decomposition& split, const Lattice& lattice) {
  Block box = held_by(rank, split, lattice);
  const Index3 points = lattice.points();
  for (int axis = 0; axis < kAxes; ++axis) {
    if (box.count[axis] == 0 || points[axis] == 1) continue;
    if (box.first[axis] + box.count[axis] < points[axis]) ++box.count[axis];
    if (box.count[axis] == 1) box.count[axis] = 0;
  }
  return box;
}

Block overlap(const Block& a, const Block& b) {
  Block both;
  for (int axis = 0; axis < kAxes; ++axis) {
    both.first[axis] = std::max(a.first[axis], b.first[axis]);
    const Index end = std::min(a.first[axis] + a.count[axis], b.first[axis] + b.count[axis]);
    both.count[axis] = std::max(end - both.first[axis], Index{0});
  }
  return both;
}

// Across the longest axis, which keeps the shared planes small.
void halve(const Piece& piece, Index most_points, std::vector<Piece>& pieces) {
  const Block& box = piece.box;
  int axis = kAxes - 1;
  for (const int faster : {1, 0}) {
    if (box.count[faster] > box.count[axis]) axis = faster;
  }
  const Index middle = box.count[axis] / 2;
  if (box.points() <= most_points || box.count[axis] < 3) {
    pieces.push_back(piece);
    return;
  }
  halve({piece.rank, box.slice(axis, 0, middle + 1)}, most_points, pieces);
  halve({piece.rank, box.slice(axis, middle, box.count[axis] - middle)}, most_points, pieces);
}

}  // namespace

std::vector<Piece> cut_into_pieces(const Decomposition& split, const Lattice& lattice,
                                   Index most_points) {
  std::vector<Piece> pieces;
  for (int rank = 0; rank < split.ranks(); ++rank) {
    const Block box = written_by(rank, split, lattice);
    if (box.points() > 0) halve({rank, box}, most_points, pieces);
  }
  return pieces;
}

PieceReader::PieceReader(Domain& domain, const Lattice& lattice, const ArraySource& source)
    : domain_(domain),
      lattice_(lattice),
      source_(source),
      own_(held_by(domain.ranks().rank(), domain.split(), lattice)) {
  const Decomposition& split = domain.split();
  const int self = domain.ranks().rank();
  const Block wanted = written_by(self, split, lattice);
  std::vector<Patch> lent;
  std::vector<Message> outgoing;
  std::vector<Message> incoming;
  for (int peer = 0; peer < split.ranks(); ++peer) {
    if (peer == self) continue;
    if (const Block box = overlap(own_, written_by(peer, split, lattice)); box.points() > 0) {
      outgoing.push_back({lent.emplace_back(fetch(box)).values, peer, 0});
    }
    if (const Block box = overlap(wanted, held_by(peer, split, lattice)); box.points() > 0) {
      borrowed_.push_back({box, std::vector<std::byte>(source.type.bytes(box.count))});
      incoming.push_back({borrowed_.back().values, peer, 0});
    }
  }
  domain.transport().post(outgoing, incoming).wait();
}

void PieceReader::paste(const Block& from, std::byte* values, Patch& to) const {
  const Block both = overlap(from, to.box);
  if (both.points() == 0) return;
  const ArrayType& type = source_.type;
  const View in = View::dense(values, type, from.count).narrowed(from, both);
  const View out = View::dense(to.values.data(), type, to.box.count).narrowed(to.box, both);
  for (Index z = 0; z < both.count[2]; ++z) {
    for (Index y = 0; y < both.count[1]; ++y)
      std::memcpy(out.at({0, y, z}), in.at({0, y, z}), type.element_bytes() * both.count[0]);
  }
}

PieceReader::Patch PieceReader::fetch(const Block& box) const {
  Patch patch{box, std::vector<std::byte>(source_.type.bytes(box.count))};
  const std::span<std::byte> staging = domain_.staging();
  for (const Block& part :
       pieces_of(overlap(box, own_), std::ssize(staging) / source_.type.element_bytes())) {
    source_.fetch(lattice_.piece_at(part), staging.data());
    paste(part, staging.data(), patch);
  }
  return patch;
}

Array PieceReader::read(const Block& box) {
  Patch patch = fetch(box);
  for (Patch& plane : borrowed_) paste(plane.box, plane.values.data(), patch);
  return {source_.name, source_.type, std::move(patch.values)};
}

}  // namespace quench::io::vtk

#include "io/vtk/pieces.hpp"

#include <algorithm>
#include <cstring>

#include "solvers/mesh/chunks.hpp"

namespace quench::io::vtk {
namespace {

Block held_by(int rank, const Decomposition& split, const OutputGrid& output_grid) {
  const Block piece = thinned(split.block(Layout::kPrimary, rank), output_grid.stride);
  return {output_grid.first_index_of(piece), piece.count};
}

// The points that a rank holds, and the next plane along each axis. The box is empty if the rank
// has no cell to write.
Block written_by(int rank, const Decomposition& split, const OutputGrid& output_grid) {
  Block box = held_by(rank, split, output_grid);
  const Index3 points = output_grid.points();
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

// Halves a piece until it is small enough, across its longest axis to keep the shared planes small.
void halve(const Piece& piece, Index max_points, std::vector<Piece>& pieces) {
  const Block& box = piece.box;
  int axis = kAxes - 1;
  for (const int faster : {1, 0}) {
    if (box.count[faster] > box.count[axis]) axis = faster;
  }
  const Index middle = box.count[axis] / 2;
  if (box.points() <= max_points || box.count[axis] < 3) {
    pieces.push_back(piece);
    return;
  }
  halve({piece.rank, box.slice(axis, 0, middle + 1)}, max_points, pieces);
  halve({piece.rank, box.slice(axis, middle, box.count[axis] - middle)}, max_points, pieces);
}

}  // namespace

std::vector<Piece> cut_into_pieces(const Decomposition& split, const OutputGrid& output_grid,
                                   Index max_points) {
  std::vector<Piece> pieces;
  for (int rank = 0; rank < split.ranks(); ++rank) {
    const Block box = written_by(rank, split, output_grid);
    if (box.points() > 0) halve({rank, box}, max_points, pieces);
  }
  return pieces;
}

PieceAssembler::PieceAssembler(Exchanger& exchanger, const OutputGrid& output_grid,
                               const ArraySource& source)
    : name_(source.name),
      type_(source.type),
      own_(held_by(exchanger.ranks().rank(), exchanger.mesh().split(), output_grid)) {
  const Decomposition& split = exchanger.mesh().split();
  const int self = exchanger.ranks().rank();
  const Block wanted = written_by(self, split, output_grid);
  const std::span<std::byte> staging = exchanger.staging();
  std::vector<Patch> sent;
  std::vector<Message> outgoing;
  std::vector<Message> incoming;
  for (int peer = 0; peer < split.ranks(); ++peer) {
    if (peer == self) continue;
    if (const Block box = own_part(written_by(peer, split, output_grid)); box.points() > 0) {
      Patch& plane = sent.emplace_back(make_patch(box));
      for (const Block& part : chunks_of(box, std::ssize(staging) / type_.element_bytes())) {
        source.fetch(output_grid.piece_at(part), staging.data());
        paste(part, staging.data(), plane);
      }
      outgoing.push_back({plane.values, peer, 0});
    }
    if (const Block box = overlap(wanted, held_by(peer, split, output_grid)); box.points() > 0) {
      incoming.push_back({received_.emplace_back(make_patch(box)).values, peer, 0});
    }
  }
  exchanger.transport().post(outgoing, incoming).wait();
}

Block PieceAssembler::own_part(const Block& box) const { return overlap(box, own_); }

PieceAssembler::Patch PieceAssembler::make_patch(const Block& box) const {
  return {box, std::vector<std::byte>(type_.bytes(box.count))};
}

void PieceAssembler::paste(const Block& from, const std::byte* values, Patch& to) const {
  const Block both = overlap(from, to.box);
  const auto row_in = [&](const Block& box, Index y, Index z) {
    const Index row =
        both.first[1] + y - box.first[1] + box.count[1] * (both.first[2] + z - box.first[2]);
    return type_.element_bytes() * (both.first[0] - box.first[0] + box.count[0] * row);
  };
  for (Index z = 0; z < both.count[2] && both.count[0] > 0; ++z) {
    for (Index y = 0; y < both.count[1]; ++y) {
      std::memcpy(&to.values[row_in(to.box, y, z)], values + row_in(from, y, z),
                  type_.element_bytes() * both.count[0]);
    }
  }
}

Array PieceAssembler::assemble(const Block& box, const std::byte* own_values) const {
  Patch patch = make_patch(box);
  paste(own_part(box), own_values, patch);
  for (const Patch& plane : received_) paste(plane.box, plane.values.data(), patch);
  return {name_, type_, std::move(patch.values)};
}

}  // namespace quench::io::vtk

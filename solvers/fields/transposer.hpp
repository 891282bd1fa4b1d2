// Moves an array from one layout to the other: each rank sends a box of its slab to every rank.
#pragma once

#include "solvers/comm/box_exchange.hpp"
#include "solvers/mesh/decomposition.hpp"

namespace quench {

class Transposer {
 public:
  // Writes the array's values on a part of this rank's block. A part never cuts the whole axis.
  using Source = BoxExchange::Producer;

  // Collective.
  Transposer(const Transport& transport, const Decomposition& split, const ArrayType& type);

  [[nodiscard]] Source copy_of(const View& array, Layout layout) const;

  // Collective. Later work, of this rank or of its direct peers, may overwrite what the source
  // reads. `to_is_idle` says that the same holds for `to` already.
  void run(const Source& source, Layout from, const PeerBuffer& to, bool to_is_idle);

 private:
  [[nodiscard]] Block peer_block(Layout from, int sender, int receiver) const;
  [[nodiscard]] AxisSet uncut_axes(Layout from) const;
  [[nodiscard]] Index chunk_points() const;
  [[nodiscard]] View place_of(const Block& part, std::byte* memory, Layout layout, int rank) const;

  const Transport& transport_;
  Decomposition split_;
  ArrayType type_;
  int rank_;
  std::unique_ptr<Operation> copy_;
  BoxExchange exchange_;
};

}  // namespace quench

#pragma once

#include "kernels/backend.hpp"
#include "solvers/domain/communicator.hpp"
#include "solvers/domain/decomposition.hpp"

namespace quench {

// Moves an array from one layout to the other. Pairs of ranks take turns, and pass the data in
// chunks through host memory (pinned, on a GPU), so MPI never sees a device pointer or a large
// message.
class Transposer {
 public:
  static constexpr Index kChunkBytes = Index{4} << 20;

  Transposer(Backend& backend, Communicator ranks, const Decomposition& split,
             const ArrayType& type, Index chunk_bytes = kChunkBytes);

  void run(std::byte* from, Layout from_layout, std::byte* to);

 private:
  // The part of this rank's block that another rank holds in the other layout: equal rows of bytes.
  struct Overlap {
    std::byte* data;
    Index pitch;
    Index row_bytes;
    Index rows;

    [[nodiscard]] Index bytes() const { return row_bytes * rows; }
  };

  [[nodiscard]] Overlap overlap(std::byte* data, Layout layout, int peer) const;
  void stage(const Overlap& part, Index begin, std::span<std::byte> chunk, bool outgoing);

  Backend& backend_;
  Communicator ranks_;
  Decomposition split_;
  ArrayType type_;
  Index chunk_bytes_;
  Buffer outgoing_;
  Buffer incoming_;
};

}  // namespace quench

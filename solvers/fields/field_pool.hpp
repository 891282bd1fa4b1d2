// The memory for a rank's fields. A stage reserves all that it needs when it begins, so that no
// step allocates, and a run that does not fit fails before any work.
#pragma once

#include <memory>
#include <vector>

#include "solvers/comm/transport.hpp"
#include "solvers/fields/field.hpp"
#include "solvers/mesh/mesh.hpp"

namespace quench {

class FieldPool {
 public:
  FieldPool(const Mesh& mesh, const Transport& transport) : mesh_(mesh), transport_(transport) {}

  // The bytes that reserve() takes on each rank.
  static Index bytes_for(const Mesh& mesh, FieldCount count);

  // Collective. Grows or shrinks the pool to that many fields at once.
  void reserve(FieldCount count);

  // A field whose values are not set. Its memory returns to the pool when it is dropped. All ranks
  // must take and drop their fields in the same order, so that peers find each other's.
  Field take(bool complex);

  [[nodiscard]] const PeerBuffer& buffer_of(const Field& field) const;
  // The memory that take() will give next.
  [[nodiscard]] const PeerBuffer& next(bool complex) const;
  // Whether the peers' streams already wait for all work on that memory.
  [[nodiscard]] bool next_is_idle(bool complex) const { return idle_ == &next(complex); }
  void note_next_is_idle(bool complex) { idle_ = &next(complex); }

 private:
  struct Buffers {
    std::vector<std::unique_ptr<PeerBuffer>> all;
    std::vector<PeerBuffer*> unused;
  };

  const Mesh& mesh_;
  const Transport& transport_;
  std::array<Buffers, 2> buffers_;  // the real ones, and the complex ones
  const PeerBuffer* idle_ = nullptr;
};

// The fields that a stepper takes from the pool, which it declares beside the code that takes them.
// All counts include the state.
struct Workspace {
  FieldCount peak;        // the most that the stepper holds at once
  FieldCount with_state;  // what it holds while outputs look at its state
  FieldCount restart;     // what a checkpoint holds
};

}  // namespace quench

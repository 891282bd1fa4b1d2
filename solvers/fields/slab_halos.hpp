// Fills the padding of complex fields on padded slabs: a halo from either neighbour, and zeros
// beyond it. At a wall the halo is the slab's odd mirror image, which is how a sine series goes on.
#pragma once

#include "solvers/comm/box_exchange.hpp"
#include "solvers/fields/field_pool.hpp"

namespace quench {

class SlabHalos {
 public:
  // Collective. The arguments must outlive this object.
  SlabHalos(const Mesh& mesh, const Transport& transport, const FieldPool& pool);

  // The parts of this rank's slab that its neighbours need, and the rest, which may be empty.
  [[nodiscard]] std::vector<Block> edges() const;
  [[nodiscard]] Block interior() const;

  // Collective. The fields must be in the primary layout. Between start() and finish(), other work
  // may read them, and write their interior.
  void start(FieldSet fields);
  void finish();
  // Calls start() and finish() for those of the fields that have been written since their halos
  // were filled.
  void fill(FieldSet fields);

 private:
  // The layers of this rank's slab on its lower (0) or upper (1) side, or those just beyond it.
  [[nodiscard]] Block layers(int side, bool is_beyond) const;
  [[nodiscard]] BoxExchange::Round round_towards(int side, const Field& field) const;
  void fill_locally(int side, const View& array);

  const Mesh& mesh_;
  const Transport& transport_;
  const FieldPool& pool_;
  Padding padding_;
  ArrayType type_;
  BoxExchange exchange_;
  std::unique_ptr<Operation> clear_;
  std::unique_ptr<Operation> negate_;
  FieldSet filling_;
};

}  // namespace quench

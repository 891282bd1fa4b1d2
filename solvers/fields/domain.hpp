// One rank's share of a grid: its back end, its neighbours, and the memory for its fields.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "kernels/backend.hpp"
#include "kernels/workload.hpp"
#include "solvers/comm/communicator.hpp"
#include "solvers/fields/transposer.hpp"
#include "solvers/mesh/chunks.hpp"
#include "solvers/mesh/decomposition.hpp"
#include "solvers/mesh/grid.hpp"

namespace quench {

// An array on the grid. Its memory returns to the domain's pool when it is dropped.
struct Field {
  Buffer memory;
  Layout layout = Layout::kPrimary;
  int fresh_halo = 0;         // how deep its halos match the neighbours
  AxisSet skipped_halos = 0;  // along these they do not, as their last reader wrapped by itself
};

// Operations find a solver's fields in the first slots, then derivatives of them, and then tables.
constexpr int kFirstDerivedSlot = 256;
constexpr int kFieldSlots = 384;

std::vector<Field*> pointers(std::vector<Field>& fields);

class Domain {
 public:
  // `ranks` must be as many as the split uses.
  Domain(Backend& backend, Communicator ranks, const Grid& grid, const Decomposition& split,
         const ArrayType& field_type, const TransportOptions& transport = {});
  Domain(const Domain&) = delete;
  Domain& operator=(const Domain&) = delete;
  ~Domain() = default;

  [[nodiscard]] Backend& backend() const { return backend_; }
  [[nodiscard]] const Communicator& ranks() const { return ranks_; }
  [[nodiscard]] const Transport& transport() const { return transport_; }
  [[nodiscard]] const Grid& grid() const { return grid_; }
  [[nodiscard]] const Decomposition& split() const { return split_; }
  [[nodiscard]] const ArrayType& field_type() const { return field_type_; }
  [[nodiscard]] Precision precision() const { return field_type_.precision; }
  [[nodiscard]] Block block(Layout layout) const { return split_.block(layout, ranks_.rank()); }
  [[nodiscard]] PaddedBox box(Layout layout) const { return split_.box(layout, ranks_.rank()); }

  // Descriptions of operations to fill in, with the fields' slots declared.
  [[nodiscard]] PointwiseSpec pointwise(Precision arithmetic = Precision::kDouble) const;
  [[nodiscard]] SweepSpec sweep(int axis, Basis basis) const;
  [[nodiscard]] formula::Value field(int slot) const {
    return formula::Value::load(slot, field_type_);
  }

  // Collective. Grows or shrinks the pool, so that work on `count` fields at once allocates
  // nothing.
  void reserve_fields(int count);
  // What that takes on each rank.
  static Index bytes_for_fields(const Decomposition& split, const ArrayType& type, int count);

  // Its values are not set. All ranks must make and drop their fields in the same order.
  Field make_field();
  std::vector<Field> make_fields(int count);
  [[nodiscard]] View view(const Field& field) const;

  // Collective. Transposes the field if it is in the other layout.
  void ensure_layout(Field& field, Layout layout);
  // Collective. Replaces the field by what `source` makes of it, in the other layout.
  void transpose(Field& field, const Transposer::Source& source);
  [[nodiscard]] Transposer::Source copy_of(const Field& field) const {
    return transposer_->copy_of(view(field), field.layout);
  }

  // Of all the passes that have run.
  [[nodiscard]] Workload& work_done() { return work_done_; }

  // Collective. Makes an operation for one use, and gives its totals over all ranks.
  std::vector<double> reduce_once(std::span<const Reduction> reductions, const Launch& launch);

  // Host memory for moving pieces of fields to and from files.
  std::span<std::byte> staging();

 private:
  [[nodiscard]] PeerBuffer& next_buffer() const;  // that make_field() will take

  Backend& backend_;
  Communicator ranks_;
  Grid grid_;
  ArrayType field_type_;
  Decomposition split_;
  Transport transport_;
  std::optional<Transposer> transposer_;
  std::vector<std::unique_ptr<PeerBuffer>> pool_;
  std::vector<PeerBuffer*> unused_;
  bool next_is_idle_ = false;  // no device has work left on the memory of the next field
  Buffer staging_;
  Workload work_done_;
};

}  // namespace quench

// One rank's share of a run: a mesh, with the memory for its fields and the means to move them.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "kernels/workload.hpp"
#include "solvers/fields/exchanger.hpp"
#include "solvers/fields/field_pool.hpp"
#include "solvers/fields/slab_halos.hpp"

namespace quench {

class Domain : public Mesh {
 public:
  // Collective. `ranks` must be as many as the split uses.
  Domain(Backend& backend, const Communicator& ranks, const Grid& grid, const Decomposition& split,
         Precision precision, const TransportOptions& transport = {}, Index members = 1,
         double field_unit = 1)
      : Mesh(grid, split, precision, ranks.rank(), members),
        exchanger_(backend, ranks, *this, transport),
        pool_(*this, exchanger_.transport()),
        field_unit_(field_unit) {}
  // Another mesh on the ranks of `parent`, with which it shares its routes and its count of work.
  Domain(const Domain& parent, const Grid& grid, const Decomposition& split)
      : Mesh(grid, split, parent.precision(), parent.ranks().rank(), parent.members()),
        exchanger_(*this, parent.transport()),
        pool_(*this, exchanger_.transport()),
        work_done_(parent.work_done_) {}

  [[nodiscard]] Exchanger& exchanger() { return exchanger_; }
  [[nodiscard]] Backend& backend() const { return exchanger_.backend(); }
  [[nodiscard]] const Communicator& ranks() const { return exchanger_.ranks(); }
  [[nodiscard]] const Transport& transport() const { return exchanger_.transport(); }
  // What a stored 1 means in a file; see Problem::field_unit.
  [[nodiscard]] double field_unit() const { return field_unit_; }

  // Collective. Makes room for that many fields at once; see FieldPool.
  void reserve_fields(FieldCount count);
  Field make_field(bool complex) { return pool_.take(complex); }
  std::vector<Field> make_fields(int count, bool complex);
  // A field of the same type for each of `fields`.
  std::vector<Field> make_fields_like(std::span<Field* const> fields);

  // Collective. Transposes the field if it is in the other layout.
  void ensure_layout(Field& field, Layout layout);
  // Collective. Replaces the field by what `source` makes of it, in the other layout.
  void transpose(Field& field, const Transposer::Source& source);
  // A source that gives the field's values as they are.
  Transposer::Source copy_of(const Field& field) {
    return exchanger_.transposer(field.is_complex()).copy_of(field.view(), field.layout());
  }

  // A map that copies each member's array in slot 1 to that in slot 0, times `factor`.
  [[nodiscard]] std::unique_ptr<Operation> prepare_copy(const ArrayType& type,
                                                        double factor = 1) const;

  // Collective on first use. The split must be padded.
  SlabHalos& slab_halos() {
    return slab_halos_ ? *slab_halos_ : slab_halos_.emplace(*this, transport(), pool_);
  }

  // While the benchmark keeps this set, kernels that run on the whole grid add their work to it.
  // Estimating that work is slow, so other runs do not.
  std::optional<Workload>& work_done() { return *work_done_; }

 private:
  Exchanger exchanger_;
  FieldPool pool_;
  double field_unit_ = 1;
  std::optional<SlabHalos> slab_halos_;
  std::shared_ptr<std::optional<Workload>> work_done_ = std::make_shared<std::optional<Workload>>();
};

}  // namespace quench

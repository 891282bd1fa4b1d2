#include "solvers/fields/domain.hpp"

#include <utility>

namespace quench {

void Domain::reserve_fields(FieldCount count) {
  for (const bool complex : {kReal, kComplex}) {
    // A transposer that is made now is compiled beside the other kernels, and not during a step.
    if (count[complex] > 0 && split().transposes()) exchanger_.transposer(complex);
  }
  if (split().padding()) slab_halos();
  pool_.reserve(count);
}

std::vector<Field> Domain::make_fields(int count, bool complex) {
  std::vector<Field> fields(count);
  for (Field& field : fields) field = make_field(complex);
  return fields;
}

std::vector<Field> Domain::make_fields_like(std::span<Field* const> fields) {
  std::vector<Field> made;
  made.reserve(fields.size());
  for (const Field* field : fields) made.push_back(make_field(field->is_complex()));
  return made;
}

std::unique_ptr<Operation> Domain::prepare_copy(const ArrayType& type, double factor) const {
  if (members() == 1 && factor == 1) return backend().prepare_copy(type, type);
  return backend().prepare(PointwiseSpec{.arithmetic = type.precision,
                                         .arrays = {type, type},
                                         .outputs = {{0, Value::load(1, type) * factor}},
                                         .name = "copy",
                                         .members = members()});
}

void Domain::ensure_layout(Field& field, Layout layout) {
  if (field.layout() != layout && split().transposes()) transpose(field, copy_of(field));
}

void Domain::transpose(Field& field, const Transposer::Source& source) {
  const bool complex = field.is_complex();
  const bool is_idle = pool_.next_is_idle(complex);
  const PeerBuffer& target = pool_.next(complex);
  Field transposed = make_field(complex);
  exchanger_.transposer(complex).run(source, field.layout(), target, is_idle);
  transposed.view_for_writing(other(field.layout()));
  field = std::move(transposed);
  pool_.note_next_is_idle(complex);  // the old memory: see Transposer::run
}

}  // namespace quench

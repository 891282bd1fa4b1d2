#include "solvers/observe/vortices/cell_corners.hpp"

#include "solvers/mesh/chunks.hpp"

namespace quench {

void CellCorners::take(std::span<Field* const> fields) {
  const Layout layout = fields.front()->layout();
  own_ = domain_.block(layout);
  fields_.clear();
  for (Field* field : fields) {
    domain_.ensure_layout(*field, layout);
    fields_.push_back(field->view());
  }
  if (domain_.ranks().size() == 1) return;
  if (!domain_.split().is_slabs()) {
    if (!halos_)
      halos_.emplace(domain_, periodic_axes(boundaries_), ArrayType{kComplex, domain_.precision()});
    halos_->fill(fields_, own_.count, 1);
    return;
  }
  cut_axis_ = domain_.split().split_axis(layout);
  fetch_next_layers(fields);
}

void CellCorners::fetch_next_layers(std::span<Field* const> fields) {
  const Block layer = own_.slice(cut_axis_.value(), 0, 1);
  // A real layer gets the room of a complex one, which keeps the next one aligned.
  const Index room = ArrayType{kComplex, domain_.precision()}.bytes(layer.count);
  const Index bytes = room * std::ssize(fields_);
  domain_.backend().synchronize();
  if (bytes > staging_bytes_) {
    mpi_staging_ = domain_.transport().allocate_mpi_staging(2 * bytes);
    staging_bytes_ = bytes;
  }
  const std::span send_buffer(mpi_staging_.get(), bytes);
  const std::span recv_buffer(mpi_staging_.get() + bytes, bytes);
  next_layers_.clear();
  for (Index offset = 0; Field * field : fields) {
    const ArrayType type = field->type();
    std::unique_ptr<Operation>& copy = copies_[type.complex];
    if (!copy) copy = domain_.backend().prepare_copy(type, type);
    copy->run({layer,
               std::array{View::dense(&send_buffer[offset], type, layer.count), field->view()},
               {}});
    next_layers_.push_back(
        View::dense(&recv_buffer[offset], type, layer.count).strided(cut_axis_.value(), 0));
    offset += room;
  }
  domain_.backend().synchronize();
  domain_.transport().count_sent(bytes);
  const int rank = domain_.ranks().rank();
  const int size = domain_.ranks().size();
  domain_.transport()
      .post(std::array{Message{send_buffer, (rank + size - 1) % size, 0}},
            std::array{Message{recv_buffer, (rank + 1) % size, 0}})
      .wait();
}

// `at_end` has the axes along which the chunk is this rank's last layer.
View CellCorners::corner_view(std::size_t field, AxisSet corner, const Block& chunk,
                              AxisSet at_end) const {
  View view = fields_[field];
  Block moved = chunk;
  for (int axis = 0; axis < domain_.grid().dimensions; ++axis) {
    if (!(corner & axis_bit(axis))) continue;
    const bool is_at_face = chunk.first[axis] + 1 == domain_.grid().points[axis];
    if (!(at_end & axis_bit(axis))) {
      ++moved.first[axis];
    } else if (!is_at_face || boundaries_[axis] == Boundary::kPeriodic) {
      const bool has_halo = halos_ && domain_.split().process_grid()[axis] > 1;
      moved.first[axis] = has_halo ? moved.first[axis] + 1 : own_.first[axis];
      if (axis == cut_axis_) view = next_layers_[field];
    }
  }
  return view.narrowed(own_, moved);
}

void CellCorners::visit(Index most_points,
                        const std::function<void(const Block&, Bindings&)>& work) const {
  for (AxisSet at_end = 0; at_end < kCorners; ++at_end) {
    Block part = own_;
    for (int axis = 0; axis < kAxes; ++axis) {
      const Index inner = own_.count[axis] - 1;
      part = at_end & axis_bit(axis) ? part.slice(axis, inner, 1) : part.slice(axis, 0, inner);
    }
    for (const Block& chunk : chunks_of(part, most_points)) {
      Bindings corners;
      for (Index field = 0; field < std::ssize(fields_); ++field) {
        for (AxisSet corner = 0; corner < kCorners; ++corner)
          corners.add(corner_of(field, corner), corner_view(field, corner, chunk, at_end));
      }
      work(chunk, corners);
    }
  }
}

}  // namespace quench

// Backend, and the few members of its three base classes that every device shares.
#include "kernels/backend.hpp"

#include <algorithm>
#include <stdexcept>

#include "kernels/library_sweep.hpp"
#include "kernels/shared_pages.hpp"

namespace quench {
namespace {

// Repeats a sweep whose lines must go through memory between repetitions.
class RepeatedLaunches final : public Operation {
 public:
  explicit RepeatedLaunches(std::unique_ptr<Operation> sweep) : sweep_(std::move(sweep)) {}

  void run(const Launch& launch) override {
    Launch once = launch;
    once.repetitions = 1;
    for (Index i = 0; i < launch.repetitions; ++i) sweep_->run(once);
  }

 private:
  std::unique_ptr<Operation> sweep_;
};

}  // namespace

SharedBuffer DeviceMemory::allocate_shared(Index bytes, MemoryKind kind) {
  if (kind == MemoryKind::kHost) {
    auto [pages, handle] = make_shared_pages(bytes);
    return {pinned(std::move(pages), bytes), handle};
  }
  auto [memory, handle] = allocate_shared_uncounted(bytes);
  return {counted(std::move(memory), bytes), handle};
}

Buffer DeviceMemory::open_shared(const std::string& handle, MemoryKind kind) {
  if (kind == MemoryKind::kDevice) return open_device_memory(handle);
  return pinned(open_shared_pages(handle), bytes_of_shared_pages(handle));
}

SharedBuffer DeviceMemory::allocate_shared_uncounted(Index /*bytes*/) {
  throw std::runtime_error("this device cannot share its memory");
}

Buffer DeviceMemory::open_device_memory(const std::string& /*handle*/) {
  throw std::runtime_error("this device cannot open another process's memory");
}

Buffer DeviceMemory::counted(Buffer buffer, Index bytes) {
  held_bytes_ += bytes;
  peak_bytes_ = std::max(peak_bytes_, held_bytes_);
  auto release = [this, bytes, free = buffer.get_deleter()](std::byte* data) {
    free(data);
    held_bytes_ -= bytes;
  };
  return {buffer.release(), std::move(release)};
}

std::unique_ptr<Operation> Backend::prepare(const SweepSpec& spec) {
  if (spec.repeats && !spec.reduce_ops().empty())
    throw std::logic_error("a sweep that repeats can have no reductions");
  if (spec.repeats && !(fuses(spec) && spec.ends_as_it_begins())) {
    SweepSpec once = spec;
    once.repeats = false;
    return std::make_unique<RepeatedLaunches>(prepare(once));
  }
  if (fuses(spec)) return prepare_fused(spec);
  SweepSpec of_one_value = spec;
  of_one_value.steps.clear();
  if (fuses(of_one_value)) unfused_length_ = spec.length;
  return make_library_sweep(*this, spec);
}

Index Backend::working_bytes(const SweepSpec& spec) const {
  return fuses(spec) ? fused_working_bytes(spec) : library_scratch_bytes(spec);
}

std::byte* Backend::scratch(Index bytes, Scratch use) {
  auto& room = scratch_.at(static_cast<std::size_t>(use));
  if (bytes > room.second) {
    synchronize();
    room = {};  // free the old buffer first, to leave room for the larger one
    room = {allocate(bytes), bytes};
  }
  return room.first.get();
}

std::unique_ptr<Operation> KernelCompiler::prepare_copy(const ArrayType& to,
                                                        const ArrayType& from) {
  return prepare(
      PointwiseSpec{from.precision, {to, from}, {{0, Value::load(1, from)}}, {}, "copy"});
}

}  // namespace quench

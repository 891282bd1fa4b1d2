// Host arrays that are aligned to a cache line, for vector loads.
#pragma once

#include <memory>
#include <new>

#include "kernels/base/block.hpp"

namespace quench::cpu {

constexpr std::align_val_t kCacheLine{64};

struct AlignedDelete {
  void operator()(void* data) const { ::operator delete(data, kCacheLine); }
};

template <class T>
using AlignedArray = std::unique_ptr<T, AlignedDelete>;

// The elements are not initialised.
template <class T>
AlignedArray<T> make_aligned(Index count) {
  return AlignedArray<T>(static_cast<T*>(::operator new(count * sizeof(T), kCacheLine)));
}

// Zeros, for an array whose unused parts still go through arithmetic. Leftover bits could be
// subnormal numbers, which are slow.
template <class T>
AlignedArray<T> make_zeros(Index count) {
  AlignedArray<T> array = make_aligned<T>(count);
  std::uninitialized_value_construct_n(array.get(), count);
  return array;
}

}  // namespace quench::cpu

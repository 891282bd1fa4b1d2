#pragma once

#include <memory>
#include <new>

#include "kernels/block.hpp"

namespace quench::cpu {

constexpr std::align_val_t kCacheLine{64};

struct AlignedDelete {
  void operator()(void* data) const { ::operator delete(data, kCacheLine); }
};

template <class T>
using AlignedArray = std::unique_ptr<T, AlignedDelete>;

// Uninitialised, and aligned to a cache line.
template <class T>
AlignedArray<T> make_aligned(Index count) {
  return AlignedArray<T>(static_cast<T*>(::operator new(count * sizeof(T), kCacheLine)));
}

}  // namespace quench::cpu

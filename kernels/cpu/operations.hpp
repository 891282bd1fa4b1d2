#pragma once

#include <memory>

#include "kernels/backend.hpp"

namespace quench::cpu {

// The size of the cache that a core has to itself. Where that is small or unknown, the work leans
// on the shared cache behind it, and takes `shared_bytes`. Only the speed may depend on it.
Index cache_bytes_for_core(Index shared_bytes);

std::unique_ptr<Operation> make_pointwise(const PointwiseSpec& spec);
std::unique_ptr<Operation> make_stencil(Backend& backend, const StencilSpec& spec);
bool gains_by_marching(const StencilSpec& spec);
std::unique_ptr<Operation> make_sweep(const SweepSpec& spec);
std::unique_ptr<PlaneFusedSweeps> make_plane_fusion(std::span<const SweepSpec> sweeps,
                                                    const Index3& count);
Index sweep_working_bytes(const SweepSpec& spec);
std::unique_ptr<Fft> make_fft(const FftSpec& spec);

}  // namespace quench::cpu

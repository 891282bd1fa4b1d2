// The CPU's implementation of each operation, as the back end asks for them.
#pragma once

#include <memory>

#include "kernels/backend.hpp"

namespace quench::cpu {

// The size of the cache that a core has to itself. Where that is small or unknown, the work relies
// on the shared cache behind it, and the result is `shared_bytes`. Only speed may depend on this
// number, never a result.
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

#pragma once

#include <memory>

#include "kernels/operations.hpp"

namespace quench::cpu {

std::unique_ptr<Operation> make_pointwise(const PointwiseSpec& spec);
std::unique_ptr<Operation> make_sweep(const SweepSpec& spec);
Index sweep_working_bytes(const SweepSpec& spec);
std::unique_ptr<Fft> make_fft(const FftSpec& spec);

}  // namespace quench::cpu

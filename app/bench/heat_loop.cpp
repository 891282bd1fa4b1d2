// The baseline of heat on the CPU: forward Euler on the 7-point Laplacian, T += r (sum of the six
// neighbours - 6 T). Threads share the rows, and each row is vectorised.
#include "app/bench/baselines.hpp"

namespace quench::app {

Timing time_heat_loop(const Grid& grid, Backend& cpu) {
  constexpr double kRate = 0.15;
  const Index3& count = grid.points;
  const PaddedBox box{count, {1, count[1] > 1 ? 1 : 0, count[2] > 1 ? 1 : 0}};
  std::array memory{cpu.allocate(box.bytes(kRealDouble)), cpu.allocate(box.bytes(kRealDouble))};
  for (const Buffer& array : memory) {
    cpu.prepare(PointwiseSpec{.arrays = {kRealDouble}, .outputs = {{0, Expr::draw(1)}}})
        ->run({{.count = count}, std::array{box.view(array.get(), kRealDouble)}, {}});
  }

  return time_repeated(cpu, [&](Index steps) {
    for (; steps > 0; --steps, std::swap(memory[0], memory[1])) {
      const View from = box.view(memory[0].get(), kRealDouble);
      const View to = box.view(memory[1].get(), kRealDouble);
      const Index row = from.stride[1] * box.halo[1];
      const Index plane = from.stride[2] * box.halo[2];
#pragma omp parallel for collapse(2)
      for (Index z = 0; z < count[2]; ++z) {
        for (Index y = 0; y < count[1]; ++y) {
          const auto* const u = reinterpret_cast<const double*>(from.at({0, y, z}));
          auto* const next = reinterpret_cast<double*>(to.at({0, y, z}));
#pragma omp simd
          for (Index x = 0; x < count[0]; ++x) {
            next[x] = (1 - 6 * kRate) * u[x] + kRate * (u[x - 1] + u[x + 1] + u[x - row] +
                                                        u[x + row] + u[x - plane] + u[x + plane]);
          }
        }
      }
    }
  });
}

}  // namespace quench::app

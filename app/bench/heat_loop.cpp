// The baseline of heat on the CPU: forward Euler on the 7-point Laplacian, T += r (sum of the six
// neighbours - 6 T). Threads share the rows, and each row is vectorised.
#include "app/bench/baselines.hpp"
#include "kernels/cpu/backend.hpp"

namespace quench::app {
namespace {

class HeatLoop final : public Baseline {
 public:
  explicit HeatLoop(const Grid& grid)
      : count_(grid.points),
        box_{count_, {1, count_[1] > 1 ? 1 : 0, count_[2] > 1 ? 1 : 0}},
        memory_{cpu_->allocate(box_.bytes(kType)), cpu_->allocate(box_.bytes(kType))} {
    for (const Buffer& array : memory_) {
      cpu_->prepare(PointwiseSpec{.arrays = {kType}, .outputs = {{0, formula::Expr::draw(1)}}})
          ->run({{.count = count_}, std::array{box_.view(array.get(), kType)}, {}});
    }
  }

  void advance(Index steps) override {
    constexpr double kRate = 0.15;
    for (; steps > 0; --steps, std::swap(memory_[0], memory_[1])) {
      const View from = box_.view(memory_[0].get(), kType);
      const View to = box_.view(memory_[1].get(), kType);
      const Index row = from.stride[1] * box_.halo[1];
      const Index plane = from.stride[2] * box_.halo[2];
#pragma omp parallel for collapse(2)
      for (Index z = 0; z < count_[2]; ++z) {
        for (Index y = 0; y < count_[1]; ++y) {
          const auto* const u = reinterpret_cast<const double*>(from.at({0, y, z}));
          auto* const next = reinterpret_cast<double*>(to.at({0, y, z}));
#pragma omp simd
          for (Index x = 0; x < count_[0]; ++x) {
            next[x] = (1 - 6 * kRate) * u[x] + kRate * (u[x - 1] + u[x + 1] + u[x - row] +
                                                        u[x + row] + u[x - plane] + u[x + plane]);
          }
        }
      }
    }
  }

 private:
  static constexpr ArrayType kType{false};

  std::unique_ptr<Backend> cpu_ = cpu::make_backend(FftChoice::kAuto);
  Index3 count_;
  PaddedBox box_;
  std::array<Buffer, 2> memory_;
};

}  // namespace

std::unique_ptr<Baseline> make_heat_loop(const Grid& grid) {
  return std::make_unique<HeatLoop>(grid);
}

}  // namespace quench::app

#include "app/bench/ceilings.hpp"

namespace quench::app {
namespace {

// The values are random, because a GPU draws less power on zeros and so runs faster.
Buffer random_array(Backend& backend, const ArrayType& type, const Index3& points) {
  Buffer memory = backend.allocate(type.bytes(points));
  backend.prepare(PointwiseSpec{.arrays = {type}, .outputs = {{0, Expr::draw(1)}}})
      ->run({{.count = points}, std::array{View::dense(memory.get(), type, points)}, {}});
  return memory;
}

double multiply_adds_per_second(Backend& backend, Precision precision) {
  constexpr int kPolynomials = 4;
  constexpr int kDegree = 256;
  const ArrayType type{false, precision};
  const Index3 points{256, backend.is_gpu() ? 1 << 14 : 1 << 7, 1};
  const Expr x = Expr::load(0, 0, kAllAxes);
  Expr sum = 0;
  for (int i = 0; i < kPolynomials; ++i) {
    Expr polynomial = 2 + i;
    for (int power = 0; power < kDegree; ++power) {
      polynomial = fma(polynomial, x, x);
      // The CPU back end stores every operation's result in cache, so only a costly operation is
      // bound by arithmetic.
      if (!backend.is_gpu()) polynomial = Expr::apply(Op::kSinPi, polynomial);
    }
    sum = sum + polynomial;
  }
  const std::array memory{random_array(backend, type, points),
                          backend.allocate(type.bytes(points))};
  const std::array views{View::dense(memory[0].get(), type, points),
                         View::dense(memory[1].get(), type, points)};
  const PointwiseSpec spec{precision, {type, type}, {{1, sum}}};
  const std::unique_ptr<Operation> map = backend.prepare(spec);
  const Timing timing = time_repeated(backend, [&](Index runs) {
    for (; runs > 0; --runs) map->run({{.count = points}, views, {}});
  });
  return static_cast<double>(points[0] * points[1]) * workload_of(StencilSpec{spec}, 0).operations /
         timing.median;
}

}  // namespace

Timing time_copy(Backend& backend, const ArrayType& type, const Index3& points) {
  const Index bytes = type.bytes(points);
  const std::array memory{random_array(backend, type, points), backend.allocate(bytes)};
  return time_repeated(backend, [&](Index copies) {
    for (; copies > 0; --copies) backend.copy(memory[1].get(), memory[0].get(), bytes);
  });
}

Workload measure_ceilings(Backend& backend, Precision precision) {
  const Index3 beyond_caches{256, 256, backend.is_gpu() ? 512 : 128};
  const ArrayType type;
  return {2 * static_cast<double>(type.bytes(beyond_caches)) /
              time_copy(backend, type, beyond_caches).median,
          multiply_adds_per_second(backend, precision)};
}

}  // namespace quench::app

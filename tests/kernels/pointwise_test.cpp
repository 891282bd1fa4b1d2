#include <omp.h>

#include <numbers>
#include <random>

#include "kernels/cpu/backend.hpp"
#include "tests/support/arrays.hpp"
#include "tests/support/devices.hpp"

namespace quench::test {
namespace {

// The value of `root` where array 0 holds `z` and scalar 0 is `scalar`, by constant folding.
double folded(const Expr& root, const Index3& point, Complex z, double scalar) {
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
           if (node.op() == Op::kLoad) return node.leaf().re_or_im == 0 ? z.real() : z.imag();
           if (node.op() == Op::kIndex) return static_cast<double>(point[node.leaf().id]);
           if (node.op() == Op::kScalar) return scalar;
           return std::nullopt;
         })(root)
      .constant();
}

class Pointwise : public OnDevice {
 protected:
  void expect_as_folded(const std::vector<Expr>& roots, const Index3& count) {
    constexpr double kScalar = 0.37;
    const Values input = random_values(Block{.count = count}.points(), 1);
    PointwiseSpec spec{.arrays = {kComplex}};
    std::vector<Array> arrays;
    arrays.emplace_back(backend(), kComplex, count, input);
    std::vector<View> views{arrays.back().view()};
    for (const Expr& root : roots) {
      spec.outputs.push_back({static_cast<int>(spec.arrays.size()), root});
      spec.arrays.push_back(kReal);
      views.push_back(arrays.emplace_back(backend(), kReal, count).view());
    }
    backend().prepare(spec)->run({{.count = count}, views, std::array{kScalar}});
    for (std::size_t i = 0; i < roots.size(); ++i) {
      const Values actual = arrays[i + 1].values();
      for_each_point(count, [&](const Index3& point, Index place) {
        const double expected = folded(roots[i], point, input[place], kScalar);
        ASSERT_NEAR(actual[place].real(), expected, 1e-13 * (1 + std::fabs(expected)))
            << "formula " << i << ", " << info(roots[i].op()).name;
      });
    }
  }
};
QUENCH_ON_DEVICES(Pointwise, kCpu, kEmulatedForward, kEmulatedReverse, kGpu);

TEST_P(Pointwise, EveryOperationAgreesWithConstantFolding) {
  const Value z = Value::load(0, kComplex);
  std::vector<Expr> roots(static_cast<std::size_t>(Op::kDraw));
  for (std::size_t op = 0; op < roots.size(); ++op) {
    roots[op] = Expr::apply(static_cast<Op>(op), 0.5 + 0.4 * z.re, z.im, z.re);
  }
  expect_as_folded(roots, {37, 3, 2});
}

// The leaves vary along different axes, so the back ends hoist and share different parts.
TEST_P(Pointwise, RandomFormulasAgreeWithConstantFolding) {
  constexpr std::array kOps{Op::kAdd, Op::kSubtract, Op::kMultiply, Op::kMax,
                            Op::kSin, Op::kAtan,     Op::kFma,      Op::kWhere};
  std::mt19937 engine(4);
  for (const Index3& count : {Index3{300, 2, 1}, Index3{1, 9, 5}, Index3{7, 1, 70}}) {
    std::vector<Expr> pool{Expr::index(0) / 99, Expr::index(1) / 9, Expr::index(2) / 50,
                           Expr::scalar(0),     Expr(0.7),          Expr::load(0, 1, kAllAxes)};
    const auto any = [&] { return pool[engine() % pool.size()]; };
    while (pool.size() < 80) {
      const Expr first = any();
      const Expr second = any();
      const Expr third = any();
      const Op op = kOps[engine() % kOps.size()];
      pool.push_back(Expr::apply(op, op == Op::kWhere ? less(first, 0.5) : first, second, third));
    }
    expect_as_folded({pool.end() - 20, pool.end()}, count);
  }
}

TEST_P(Pointwise, ACodeChoosesAnEntryByAFieldOfItsBits) {
  const std::vector<double> entries{0.5, -1, 3, 7, 11, -13, 17, 19};
  const auto table =
      std::make_shared<formula::LookupTable>(formula::LookupTable{{8, 1, 1}, entries});
  const Index3 count{40, 1, 1};
  constexpr Index kStride = 204803;  // the codes use all their bits
  for (const int first_bit : {0, 7, point_math::kCodeBits - 3}) {
    const Array out(backend(), kReal, count);
    const Expr entry = Expr::decode(table, Expr::index(0) * double{kStride}, first_bit);
    backend()
        .prepare(PointwiseSpec{.arrays = {kReal}, .outputs = {{0, entry}}})
        ->run({{.count = count}, std::array{out.view()}, {}});
    const Values actual = out.values();
    for (Index i = 0; i < count[0]; ++i)
      EXPECT_EQ(actual[i].real(), entries[i * kStride / (Index{1} << first_bit) % 8]);
  }
}

TEST_P(Pointwise, MoreConstantsThanAKernelTakesAsArguments) {
  Expr sum = 0;
  for (int i = 1; i <= 600; ++i) sum = sum + (Expr::scalar(0) + i) * Expr::index(0) / (i + 0.5);
  expect_as_folded({sum}, {5, 1, 1});
}

TEST_P(Pointwise, ArraysBroadcastAlongTheAxesThatTheyLack) {
  const Index3 count{6, 5, 4};
  const ArrayType plane{false, Precision::kSingle, axis_bit(0) | axis_bit(2)};
  const Values weights = random_values(count[0] * count[2], 1);
  Values values = random_values(Block{.count = count}.points(), 2);
  const Array field(backend(), kComplex, count, values);
  const Array table(backend(), plane, count, weights);
  backend()
      .prepare(PointwiseSpec{.arrays = {kComplex, plane},
                             .outputs = {{0, Value::load(0, kComplex) * Value::load(1, plane)}}})
      ->run({{.count = count}, std::array{field.view(), table.view()}, {}});
  for_each_point(count, [&](const Index3& p, Index i) {
    values[i] *= weights[p[0] + count[0] * p[2]].real();
  });
  EXPECT_EQ(field.values(), values);
}

TEST_P(Pointwise, ReductionsCoverTheBlockOnce) {
  const Block block{.first = {10, 0, 3}, .count = {301, 7, 3}, .step = {2, 1, 1}};
  const Expr x = Expr::index(0);
  const std::unique_ptr<Operation> reduce = backend().prepare(PointwiseSpec{
      .reductions = {
          {ReduceOp::kSum, x}, {ReduceOp::kMin, x * Expr::index(2)}, {ReduceOp::kMax, -x}}});
  reduce->run({block, {}, {}});
  EXPECT_EQ(reduce->results(), (std::vector<double>{310 * 301 * 21, 30, -10}));
}

// The runs repeat with the same arguments, so that a GPU replays them as a graph.
TEST_P(Pointwise, ReductionsFeedTheNextMapOnTheDevice) {
  const Block block{.count = {40, 3, 2}};
  const Expr u = Expr::load(0, 0, kAllAxes);
  const Array field(backend(), kReal, block.count, Values(block.points(), 1));
  const std::unique_ptr<Operation> sums = backend().prepare(
      PointwiseSpec{.arrays = {kReal}, .reductions = {{ReduceOp::kSum, u}, {ReduceOp::kSum, 1}}});
  const Expr mean = Expr::load(1, 0, 0) / Expr::load(2, 0, 0);
  const std::unique_ptr<Operation> add_mean = backend().prepare(
      PointwiseSpec{.arrays = {kReal, kResultType, kResultType}, .outputs = {{0, u + mean}}});
  const std::array views{field.view(), sums->result_on_device(0), sums->result_on_device(1)};
  const int runs = GetParam() == Device::kGpu ? 500 : 3;
  for (int run = 0; run < runs; ++run) {
    sums->run({block, views, {}});
    add_mean->run({block, views, {}});
  }
  EXPECT_EQ(field.values(), Values(block.points(), std::ldexp(1, runs)));
  EXPECT_EQ(sums->results(), (std::vector<double>{std::ldexp(120, runs), 240}));
  EXPECT_THROW(sums->result_on_device(2), std::logic_error);
}

TEST_P(Pointwise, ANameMustBeAnIdentifier) {
  for (const char* name : {"two words", "4th", "a()"})
    EXPECT_THROW(backend().prepare(PointwiseSpec{.name = name}), std::logic_error) << name;
}

TEST_P(Pointwise, DrawsDependOnlyOnTheKeyAndTheGlobalPoint) {
  const Block block{.first = {3, 4, 5}, .count = {20, 3, 2}};
  const Array draws(backend(), kReal, block.count);
  backend()
      .prepare(PointwiseSpec{.arrays = {kReal}, .outputs = {{0, Expr::draw(99)}}})
      ->run({block, std::array{draws.view()}, {}});
  const Values values = draws.values();
  for_each_point(block.count, [&](const Index3& p, Index i) {
    EXPECT_EQ(values[i].real(), point_math::uniform_draw(99, p[0] + 3, p[1] + 4, p[2] + 5));
  });
}

TEST_P(Pointwise, AWholeFieldTransformFindsAPlaneWave) {
  const Index3 count{12, 7, 5};
  Values wave(Block{.count = count}.points());
  for_each_point(count, [&](const Index3& p, Index i) {
    const auto turns = static_cast<double>(35 * p[0] + 120 * p[1] + 252 * p[2]) / 420;
    wave[i] = std::polar(1.0, 2 * std::numbers::pi * turns);
  });
  const Array field(backend(), kComplex, count, wave);
  const std::unique_ptr<Fft> fft = backend().prepare(FftSpec{.lengths = {12, 7, 5}});
  fft->run(field.view().data, Direction::kForward);
  Values spike(wave.size());
  spike[1 + 12 * (2 + 7 * 3)] = 420;
  EXPECT_LT(relative_error(field.values(), spike), 1e-14);
}

TEST(CpuReduction, HasTheSameBitsOnAnyNumberOfThreads) {
  const std::unique_ptr<Backend> backend = cpu::make_backend(FftChoice::kAuto);
  const std::unique_ptr<Operation> sum =
      backend->prepare(PointwiseSpec{.reductions = {{ReduceOp::kSum, Expr::draw(1) - 0.5}}});
  const int usual = omp_get_max_threads();
  std::vector<double> totals;
  for (const int threads : {1, 2, 7}) {
    omp_set_num_threads(threads);
    sum->run({{.count = {100, 90, 11}}, {}, {}});
    totals.push_back(sum->results().front());
  }
  omp_set_num_threads(usual);
  EXPECT_EQ(totals, std::vector<double>(3, totals.front()));
}

}  // namespace
}  // namespace quench::test

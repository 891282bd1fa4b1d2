#include <fmt/format.h>

#include <numbers>

#include "tests/emulator/emulated_backend.hpp"
#include "tests/support/arrays.hpp"
#include "tests/support/devices.hpp"

namespace quench::test {
namespace {

using enum Basis;
using enum Precision;

struct Lines {
  Index length;
  int axis;
  Basis basis = kFourier;
  Precision precision = kDouble;
  Index planned_lines = Index{1} << 20;  // decides the plan on a GPU
  Index breadth = 11;                    // decides the width of vectors on a CPU

  // The other axes are odd, so that the last block of lines is only part full.
  [[nodiscard]] Block block() const {
    Block box;
    box.count[axis] = length;
    box.count[other_axes(axis)[0]] = length > 512 ? 3 : 11;
    box.count[other_axes(axis)[1]] = length > 512 ? 1 : 3;
    return box;
  }
  [[nodiscard]] ArrayType type() const { return {true, precision}; }
  [[nodiscard]] double tolerance() const { return precision == kDouble ? 1e-14 : 2e-6; }
  [[nodiscard]] SweepSpec spec() const {
    return {axis, length, planned_lines, basis, precision, {type(), type()}, {}, breadth};
  }
  [[nodiscard]] std::string name() const {
    return fmt::format("length {}, axis {}, {}, {}", length, axis,
                       basis == kSine ? "sine" : "Fourier",
                       precision == kDouble ? "double" : "single");
  }
};

// The forward transform, by its definition.
Values direct_transform(const Lines& lines, const Values& values) {
  const Index n = lines.length;
  Values circle(4 * n);
  for (Index k = 0; k < 4 * n; ++k) {
    circle[k] = std::polar(1.0L, -std::numbers::pi_v<long double> * k / (2 * n));
  }
  const auto weight = [&](Index m, Index p) -> Complex {
    if (lines.basis == kFourier) return circle[4 * (m * p % n)];
    return -circle[(m + 1) * (2 * p + 1) % (4 * n)].imag() * (m + 1 < n ? std::numbers::sqrt2 : 1);
  };
  const Index3 count = lines.block().count;
  const Index stride = View::dense(nullptr, {}, count).stride[lines.axis];
  Values modes(values.size());
  for_each_point(count, [&](const Index3& point, Index place) {
    const Index m = point[lines.axis];
    std::complex<long double> sum;
    for (Index p = 0; p < n; ++p) sum += weight(m, p) * values[place + (p - m) * stride];
    modes[place] = sum;
  });
  return modes;
}

Values real_parts(Values values) {
  for (Complex& value : values) value.imag(0);
  return values;
}

// Stores the modes in slot 1, and the line, transformed back, in slot 0.
SweepSpec there_and_back(const Lines& lines) {
  SweepSpec spec = lines.spec();
  spec.load(0).forward().store(1).inverse();
  return spec.multiply(1 / static_cast<double>(lines.length)).store(0);
}

void expect_exact(Backend& backend, Operation& sweep, const Lines& lines) {
  SCOPED_TRACE(lines.name());
  const Block block = lines.block();
  const Values input = random_values(block.points(), lines.length);
  const Array points(backend, lines.type(), block.count, input);
  const Array modes(backend, lines.type(), block.count);
  sweep.run({block, std::array{points.view(), modes.view()}, {}});
  EXPECT_LT(relative_error(modes.values(), direct_transform(lines, input)), lines.tolerance());
  EXPECT_LT(relative_error(points.values(), input), lines.tolerance());
}

// Prepares all the sweeps before running any, so that they compile side by side.
void expect_exact(Backend& backend, const std::vector<Lines>& cases) {
  std::vector<std::unique_ptr<Operation>> sweeps;
  sweeps.reserve(cases.size());
  for (const Lines& lines : cases) sweeps.push_back(backend.prepare(there_and_back(lines)));
  for (std::size_t i = 0; i < cases.size(); ++i) expect_exact(backend, *sweeps[i], cases[i]);
}

class Sweep : public OnDevice {};
QUENCH_ON_ALL_DEVICES(Sweep);

TEST_P(Sweep, FourierModesMatchTheirDefinition) {
  expect_exact(backend(), {{16, 0},
                           {18, 1},
                           {25, 2},
                           {27, 0},
                           {48, 1},
                           {64, 2},
                           {75, 0},
                           {100, 1},
                           {128, 0},
                           {243, 2},
                           {256, 0},
                           {256, 1},
                           {320, 2},
                           {360, 0},
                           {512, 2},
                           {625, 1},
                           {1000, 0},
                           {2048, 1},
                           {4096, 0}});
}

TEST_P(Sweep, SineModesMatchTheirDefinition) {
  expect_exact(backend(), {{16, 1, kSine},
                           {30, 0, kSine},
                           {45, 2, kSine},
                           {128, 2, kSine},
                           {256, 0, kSine},
                           {384, 1, kSine},
                           {1024, 0, kSine}});
}

TEST_P(Sweep, SinglePrecisionIsRightToItsRounding) {
  expect_exact(backend(), {{32, 0, kFourier, kSingle},
                           {96, 1, kSine, kSingle},
                           {512, 2, kFourier, kSingle},
                           {13, 1, kSine, kSingle}});
}

TEST_P(Sweep, ShapesForSmallGridsAreRight) {
  expect_exact(backend(), {{256, 0, kFourier, kDouble, 256},
                           {256, 1, kFourier, kDouble, 256},
                           {512, 1, kSine, kDouble, 512},
                           {200, 0, kFourier, kDouble, 1}});
}

TEST_P(Sweep, AnyLengthWorks) {
  expect_exact(
      backend(),
      {{1, 0}, {1, 1, kSine}, {2, 2}, {7, 0, kSine}, {13, 1}, {34, 2, kSine}, {97, 0}, {4100, 0}});
}

TEST_P(Sweep, AHalfSpectrumHoldsOnlyTheFirstModes) {
  for (const Lines& lines : {Lines{48, 0}, Lines{256, 0, kFourier, kSingle}, Lines{26, 0}}) {
    SCOPED_TRACE(lines.name());
    const Block block = lines.block();
    SweepSpec there = lines.spec();
    there.kept_modes = lines.length / 3 + 1;
    SweepSpec back = there;
    there.load(0).forward().store(1);
    back.load(1).inverse().multiply(1 / static_cast<double>(lines.length)).store(0);

    const Values input = random_values(block.points(), 1);
    Values all = direct_transform(lines, input);
    Values kept;
    for_each_point(block.count, [&](const Index3& p, Index i) {
      if (p[0] < there.kept_modes) kept.push_back(all[i]);
      if (p[0] >= there.kept_modes) all[i] = 0;
    });
    const Array points(backend(), lines.type(), block.count, input);
    const Array modes(backend(), lines.type(), block.slice(0, 0, there.kept_modes).count);
    for (const SweepSpec& spec : {there, back})
      backend().prepare(spec)->run({block, std::array{points.view(), modes.view()}, {}});
    EXPECT_LT(relative_error(modes.values(), kept), lines.tolerance());
    EXPECT_LT(relative_error(direct_transform(lines, points.values()), all), lines.tolerance());
  }
}

TEST_P(Sweep, FormulasSeeGlobalPointsModesAndScalars) {
  for (const Lines& lines : {Lines{40, 0}, Lines{64, 1}, Lines{36, 2, kSine}, Lines{26, 1}}) {
    SCOPED_TRACE(lines.name());
    const int across = other_axes(lines.axis)[0];
    Block block = lines.block();
    block.first[across] = 5;
    const Expr power = abs_squared(Value::carried());
    SweepSpec spec = lines.spec();
    spec.load(0).multiply(Expr::index(lines.axis) + Expr::index(across)).forward();
    spec.multiply(Value(Expr::scalar(0), Expr::index(lines.axis))).store(1);
    spec.reduce({{ReduceOp::kSum, power}, {ReduceOp::kMax, power}});

    const Values input = random_values(block.points(), 1);
    Values expected = input;
    for_each_point(block.count, [&](const Index3& p, Index i) {
      expected[i] *= static_cast<double>(p[lines.axis] + p[across] + 5);
    });
    expected = direct_transform(lines, expected);
    double sum = 0;
    double peak = 0;
    for_each_point(block.count, [&](const Index3& p, Index i) {
      expected[i] *= Complex(2.5, static_cast<double>(p[lines.axis]));
      sum += std::norm(expected[i]);
      peak = std::max(peak, std::norm(expected[i]));
    });

    const Array from(backend(), lines.type(), block.count, input);
    const Array to(backend(), lines.type(), block.count);
    const std::unique_ptr<Operation> sweep = backend().prepare(spec);
    sweep->run({block, std::array{from.view(), to.view()}, std::array{2.5}});
    EXPECT_LT(relative_error(to.values(), expected), lines.tolerance());
    EXPECT_NEAR(sweep->results()[0] / sum, 1, 1e-13);
    EXPECT_NEAR(sweep->results()[1] / peak, 1, 1e-13);
  }
}

TEST_P(Sweep, SeveralCarriedValuesMixAndChangeInNumber) {
  for (const Lines& lines :
       {Lines{48, 0}, Lines{256, 2}, Lines{20, 1, kSine}, Lines{7, 1, kSine}, Lines{11, 0}}) {
    SCOPED_TRACE(lines.name());
    const Block block = lines.block();
    const Value first = Value::carried(0);
    const Value second = Value::carried(1);
    SweepSpec spec = lines.spec();
    spec.assign({Value::load(0, lines.type()), Value::load(1, lines.type())}).forward();
    spec.assign({second, first + second, first}).multiply({Value(0, 1), 2.0, 3.0}).inverse();
    spec.assign({Value::carried(2) - first, second}).store({1, 0});

    const std::array inputs{random_values(block.points(), 1), random_values(block.points(), 2)};
    std::array expected = inputs;
    const auto n = static_cast<double>(lines.length);
    for (Index i = 0; i < block.points(); ++i) {
      expected[0][i] = 2 * n * (inputs[0][i] + inputs[1][i]);
      expected[1][i] = n * (3.0 * inputs[0][i] - Complex(0, 1) * inputs[1][i]);
    }
    const Array a(backend(), lines.type(), block.count, inputs[0]);
    const Array b(backend(), lines.type(), block.count, inputs[1]);
    backend().prepare(spec)->run({block, std::array{a.view(), b.view()}, {}});
    EXPECT_LT(relative_error(a.values(), expected[0]), lines.tolerance());
    EXPECT_LT(relative_error(b.values(), expected[1]), lines.tolerance());
  }
}

TEST_P(Sweep, RealArraysAreLoadedAndKeepTheRealPartOfAStore) {
  for (const Lines& lines : {Lines{32, 0}, Lines{20, 1, kSine}, Lines{18, 2, kFourier, kSingle},
                             Lines{11, 0, kSine, kSingle}, Lines{13, 2}}) {
    SCOPED_TRACE(lines.name());
    const Block block = lines.block();
    const ArrayType real{false, lines.precision};
    SweepSpec spec = lines.spec();
    spec.arrays = {real, real, lines.type()};
    spec.load(0).forward().store(1).store(2).inverse();
    spec.multiply(Value(2, 1) / static_cast<double>(lines.length)).store(0);

    const Values input = real_parts(random_values(block.points(), 1));
    const Array points(backend(), real, block.count, input);
    const Array real_modes(backend(), real, block.count);
    const Array modes(backend(), lines.type(), block.count);
    backend().prepare(spec)->run(
        {block, std::array{points.view(), real_modes.view(), modes.view()}, {}});
    Values doubled = input;
    for (Complex& value : doubled) value *= 2;
    EXPECT_LT(relative_error(modes.values(), direct_transform(lines, input)), lines.tolerance());
    EXPECT_EQ(real_modes.values(), real_parts(modes.values()));
    EXPECT_LT(relative_error(points.values(), doubled), lines.tolerance());
  }
}

TEST_P(Sweep, AReductionFeedsTheNextSweepOnTheDevice) {
  for (const Lines& lines : {Lines{32, 1}, Lines{7, 0}}) {
    SCOPED_TRACE(lines.name());
    const Block block = lines.block();
    SweepSpec measure = lines.spec();
    measure.load(0).forward().reduce({{ReduceOp::kMax, Expr::scalar(0) + Expr::index(lines.axis)}});
    SweepSpec fill = lines.spec();
    fill.arrays[1] = kResultType;
    fill.load(1).store(0);
    const Array field(backend(), lines.type(), block.count, Values(block.points()));
    const std::unique_ptr<Operation> measuring = backend().prepare(measure);
    const std::unique_ptr<Operation> filling = backend().prepare(fill);
    const std::array views{field.view(), measuring->result_on_device(0)};
    measuring->run({block, views, std::array{1.0}});
    filling->run({block, views, {}});
    EXPECT_EQ(field.values(), Values(block.points(), static_cast<double>(lines.length)));
  }
}

class PlaneFusion : public OnDevice {};
QUENCH_ON_DEVICES(PlaneFusion, kCpu, kEmulatedForward, kGpu);

TEST_P(PlaneFusion, RealArraysHaveTheBitsOfSeparateSweeps) {
  const Block block{.count = {32, 32, 2048}};
  std::array<SweepSpec, 2> specs;
  for (const int axis : {0, 1}) {
    specs[axis] = Lines{32, axis}.spec();
    specs[axis].arrays = {kReal, kComplex, kReal};
    specs[axis].load(axis).forward().store(axis + 1);
  }
  emulator::EmulatedBackend h100(emulator::Order::kForward);
  ASSERT_NE(h100.prepare_plane_fusion(specs, block.count), nullptr);
  // Few planes are quick to emulate, and on a small card they still pay to be fused.
  const bool is_emulated = GetParam() == Device::kEmulatedForward;
  cuda::DeviceLimits small_card = emulator::kH100;
  small_card.multiprocessors = 1;
  emulator::EmulatedBackend emulated(emulator::Order::kForward, FftChoice::kAuto, small_card);
  Backend& device = is_emulated ? emulated : backend();
  const Block planes = is_emulated ? block.slice(2, 0, 16) : block;

  const Array from(device, kReal, planes.count, random_values(planes.points(), 1));
  const Array between(device, kComplex, planes.count);
  const Array fused(device, kReal, planes.count);
  const Array apart(device, kReal, planes.count);
  const std::unique_ptr<PlaneFusedSweeps> both = device.prepare_plane_fusion(specs, planes.count);
  ASSERT_NE(both, nullptr);
  const std::array views{from.view(), between.view(), fused.view()};
  both->run(std::array{Launch{planes, views, {}}, Launch{planes, views, {}}});
  for (const SweepSpec& spec : specs)
    device.prepare(spec)->run({planes, std::array{from.view(), between.view(), apart.view()}, {}});
  EXPECT_EQ(relative_error(fused.values(), apart.values()), 0);
}

class CpuSweep : public OnDevice {};
QUENCH_ON_DEVICES(CpuSweep, kCpu);

// A processor with narrower vectors runs the broader cases in its widest.
TEST_P(CpuSweep, EveryShortLengthIsRightInVectorsOfEveryWidth) {
  for (const Index breadth : {1, 2, 4, 8}) {
    SCOPED_TRACE(breadth);
    std::vector<Lines> cases;
    for (Index length = 1; length <= 100; ++length) {
      for (const Basis basis : {kFourier, kSine}) {
        const Precision precision = length % 5 == 4 ? kSingle : kDouble;
        cases.push_back({length, static_cast<int>(length % kAxes), basis, precision, 1, breadth});
      }
    }
    cases.push_back({840, 1, kFourier, kDouble, 1, breadth});
    expect_exact(backend(), cases);
  }
}

TEST_P(CpuSweep, ALinesBitsDoNotDependOnItsNeighbours) {
  for (const Lines& lines : {Lines{60, 0}, Lines{128, 1}, Lines{35, 2, kSine}, Lines{22, 1}}) {
    SCOPED_TRACE(lines.name());
    const Block block = lines.block();
    const int across = other_axes(lines.axis)[0];
    const Values input = random_values(block.points(), 3);
    const Array together(backend(), lines.type(), block.count, input);
    const Array apart(backend(), lines.type(), block.count, input);
    SweepSpec spec = lines.spec();
    spec.load(0).forward().multiply(Value(1, Expr::index(lines.axis))).inverse().store(0);
    const std::unique_ptr<Operation> sweep = backend().prepare(spec);
    sweep->run({block, std::array{together.view()}, {}});
    for (Index i = 0; i < block.count[across]; ++i)
      sweep->run({block.slice(across, i, 1), std::array{apart.view().shifted(across, i)}, {}});
    EXPECT_EQ(together.values(), apart.values());
  }
}

class FusedSweep : public OnDevice {};
QUENCH_ON_DEVICES(FusedSweep, kGpu);

TEST_P(FusedSweep, EveryFusedLengthIsRight) {
  std::vector<Lines> cases;
  for (Index length = 1; length <= 4096; ++length) {
    const auto i = static_cast<int>(cases.size());
    const Lines lines{length, i % 3, i % 4 == 0 ? kSine : kFourier, i % 5 == 0 ? kSingle : kDouble};
    if (backend().fuses(lines.spec())) cases.push_back(lines);
  }
  expect_exact(backend(), cases);
}

TEST(Emulator, NoticesAMissingBarrier) {
  const Lines lines{64, 1};
  const Block block = lines.block();
  const Values input = random_values(block.points(), 1);
  for (const auto order : {emulator::Order::kForward, emulator::Order::kReverse}) {
    emulator::EmulatedBackend backend(order);
    backend.on_source = [](cuda::ModuleSource& source) {
      source.text.insert(0, "#define __syncthreads __syncwarp\n");
    };
    const Array points(backend, lines.type(), block.count, input);
    const Array modes(backend, lines.type(), block.count);
    backend.prepare(there_and_back(lines))
        ->run({block, std::array{points.view(), modes.view()}, {}});
    EXPECT_GT(relative_error(points.values(), input), 0.1);
  }
}

}  // namespace
}  // namespace quench::test

#include <random>

#include "kernels/formula/neighbours.hpp"
#include "tests/emulator/emulated_backend.hpp"
#include "tests/support/arrays.hpp"
#include "tests/support/devices.hpp"

namespace quench::test {
namespace {

using formula::LookupTable;

constexpr int kHalo = 4;

enum Slot : std::uint8_t { kIn, kAlongY, kOut };

// Each neighbour and each edge has a weight of its own, so that a mix-up shows.
Expr one_step(const Expr& u, const Index3& last) {
  const auto table = std::make_shared<LookupTable>(LookupTable{{2, 1, 1}, {0.25, -0.5}});
  Expr sum = Expr::lookup(table, less(0, u)) + Expr::load(kAlongY, 0, axis_bit(1));
  for (int face = 0; face < 2 * kAxes; ++face) {
    const int axis = face / 2;
    if (last[axis] == 0) continue;
    const Expr beyond =
        where(Expr::edge(axis, face % 2 * last[axis]), face, shifted(u, axis, 2 * (face % 2) - 1));
    sum = fma(0.1 * (face + 1), beyond, sum);
  }
  return sum;
}

// Runs the steps on `part` of a grid as one stencil, and compares the result with one map after
// another.
void expect_as_maps(Backend& backend, const Index3& points, const Block& part, int steps,
                    bool tells_of_walls) {
  Block padded{.count = points};
  Index3 last{};
  for (int axis = 0; axis < kAxes; ++axis) {
    last[axis] = points[axis] - 1;
    if (last[axis] > 0)
      padded = padded.slice(axis, -kHalo, (points[axis] + 1) / 2 * 2 + Index{2} * kHalo);
  }
  const Values start = random_values(padded.points(), 3);
  const Array along_y(backend, {false, Precision::kDouble, axis_bit(1)}, padded.count,
                      random_values(padded.count[1], 4));
  const auto run = [&](Operation& operation, const Array& in, const Array& out,
                       const Block& block) {
    Block readable = padded;
    for (int axis = 0; axis < kAxes; ++axis) readable.first[axis] -= block.first[axis];
    operation.run(
        {block,
         std::array{in.view().narrowed(padded, block), along_y.view().narrowed(padded, block),
                    out.view().narrowed(padded, block)},
         {},
         readable});
  };
  StencilSpec spec{{.arrays = {kReal, {false, Precision::kDouble, axis_bit(1)}, kReal}}};
  spec.map.outputs = {{kOut, one_step(Expr::load(kIn, 0, kAllAxes), last)}};
  const std::array<Array, 2> pair{Array(backend, kReal, padded.count, start),
                                  Array(backend, kReal, padded.count, start)};
  const std::unique_ptr<Operation> map = backend.prepare(spec.map);
  for (int step = 0; step < steps; ++step)
    run(*map, pair[step % 2], pair[1 - step % 2], {.count = points});

  for (int step = 1; step < steps; ++step) {
    spec.map.outputs = {
        {kOut, one_step(spec.add_temporary(spec.map.outputs.front().value.re), last)}};
  }
  if (tells_of_walls) spec.between_walls = points;
  ASSERT_TRUE(backend.gains_by_fusing(spec));
  const Array in(backend, kReal, padded.count, start);
  const Array out(backend, kReal, padded.count, start);
  run(*backend.prepare(spec), in, out, part);

  Values expected = in.values();
  const Values stepped = pair[steps % 2].values();
  for_each_point(padded.count, [&](const Index3& p, Index i) {
    bool inside = true;
    for (int axis = 0; axis < kAxes; ++axis) {
      const Index local = p[axis] + padded.first[axis] - part.first[axis];
      inside &= local >= 0 && local < part.count[axis];
    }
    if (inside) expected[i] = stepped[i];
  });
  EXPECT_EQ(relative_error(out.values(), expected), 0);
}

// Few multiprocessors make long marches, with all their kinds of plane.
void expect_as_maps_emulated(emulator::Order order, const Index3& points, const Block& part,
                             int steps) {
  cuda::DeviceLimits limits = emulator::kH100;
  limits.multiprocessors = 1;
  emulator::EmulatedBackend backend(order, FftChoice::kAuto, limits);
  for (const bool tells_of_walls : {false, true})
    expect_as_maps(backend, points, part, steps, tells_of_walls);
}

TEST(Emulator, TilesMarchBetweenTheEdgesOfABox) {
  expect_as_maps_emulated(emulator::Order::kForward, {127, 7, 13}, {.count = {127, 7, 13}}, 2);
}

TEST(Emulator, TilesWriteOnlyTheirPartOfABox) {
  expect_as_maps_emulated(emulator::Order::kReverse, {80, 60, 17}, {{5, 7, 3}, {62, 28, 11}}, 3);
}

TEST(Emulator, TilesReachFromWallToWallWithoutOverlap) {
  expect_as_maps_emulated(emulator::Order::kForward, {120, 58, 4}, {.count = {120, 58, 4}}, 3);
}

TEST(Emulator, TilesMarchOverAPlane) {
  expect_as_maps_emulated(emulator::Order::kForward, {190, 41, 1}, {{1, 0, 0}, {188, 41, 1}}, 4);
}

class Stencil : public OnDevice {};
QUENCH_ON_DEVICES(Stencil, kCpu, kGpu);

TEST_P(Stencil, RandomPartsOfABoxHaveTheBitsOfSingleSteps) {
  const Index3 points{203, 101, 90};
  std::mt19937 engine(8);
  for (int trial = 0; trial < 12; ++trial) {
    Block part{.count = points};
    for (int axis = 0; axis < kAxes && trial >= 3; ++axis) {
      const auto first = static_cast<Index>(engine() % points[axis]);
      part = part.slice(axis, first, 1 + static_cast<Index>(engine() % (points[axis] - first)));
    }
    expect_as_maps(backend(), points, part, 1 + trial % 3, trial % 4 != 3);
  }
}

class Strides : public OnDevice {};
QUENCH_ON_DEVICES(Strides, kCpu, kEmulatedForward, kGpu);

TEST_P(Strides, AMapReadsFinerAndCoarserArrays) {
  const Index3 count{301, 5, 3};
  const Index3 fine_count{602, 10, 3};
  const Index3 coarse_count{151, 5, 2};
  const Values fine = random_values(Block{.count = fine_count}.points(), 1);
  const Values coarse = random_values(Block{.count = coarse_count}.points(), 2);
  const std::array arrays{Array(backend(), kReal, count), Array(backend(), kReal, fine_count, fine),
                          Array(backend(), kReal, coarse_count, coarse)};
  PointwiseSpec spec{.arrays = {kReal, kReal, kReal}};
  spec.arrays[1].finer = axis_bit(0) | axis_bit(1);
  spec.arrays[2].coarser = axis_bit(0) | axis_bit(2);
  spec.outputs = {{0, Expr::load(1, 0, kAllAxes, {1, 1, 0}) - Expr::load(2, 0, kAllAxes)}};
  backend().prepare(spec)->run(
      {{.count = count}, std::array{arrays[0].view(), arrays[1].view(), arrays[2].view()}, {}});
  const Values actual = arrays[0].values();
  for_each_point(count, [&](const Index3& p, Index i) {
    ASSERT_EQ(actual[i].real(), fine[2 * p[0] + 1 + 602 * (2 * p[1] + 1 + 10 * p[2])].real() -
                                    coarse[p[0] / 2 + 151 * (p[1] + 5 * (p[2] / 2))].real());
  });
}

}  // namespace
}  // namespace quench::test

// Stencils of any shape, against the same formulas with every temporary written out in place.
#include <omp.h>

#include <random>

#include "kernels/cpu/backend.hpp"
#include "kernels/formula/neighbours.hpp"
#include "kernels/unfused_stencil.hpp"
#include "tests/emulator/emulated_backend.hpp"
#include "tests/support/arrays.hpp"
#include "tests/support/devices.hpp"

namespace quench::test {
namespace {

enum WideSlot : std::uint8_t { kWave, kLevel, kLine, kResult };

struct RandomStencil {
  // Each formula reads earlier ones at offsets up to 2, along one axis or, if `mixes`, along all.
  RandomStencil(int dimensions, bool mixes, unsigned seed) {
    std::mt19937 engine(seed);
    const Value wave = Value::load(kWave, kComplex);
    std::vector<std::pair<Expr, Expr>> known;  // each formula with temporaries, and written out
    for (const Expr& load : {wave.re, wave.im, Expr::load(kLevel, 0, kAllAxes)})
      known.emplace_back(load, load);
    for (int i = 0; i < 3; ++i) {
      const Expr start =
          Expr::load(kLine, 0, axis_bit(0), {i - 1, 0, 0}) + Expr::index(dimensions - 1) / 64;
      std::pair sum(start, start);
      for (int term = 0; term < 2 * dimensions; ++term) {
        const auto [kept, written] = term == 0 ? known.back() : known[engine() % known.size()];
        formula::Offset offset{};
        for (int axis = 0; axis < dimensions; ++axis) {
          if (mixes || axis == term / 2) offset[axis] = static_cast<int>(engine() % 5) - 2;
        }
        sum = {fma(0.5, sum.first, shifted(kept, offset)),
               fma(0.5, sum.second, shifted(written, offset))};
      }
      known.emplace_back(i < 2 ? spec.add_temporary(sum.first) : sum.first, sum.second);
    }
    spec.map.arrays = {kComplex, kReal, {false, Precision::kDouble, axis_bit(0)}, kComplex};
    plain = spec.map;
    spec.map.outputs = {{kResult, {known.back().first, known[3].first}}};
    plain.outputs = {{kResult, {known.back().second, known[3].second}}};
  }

  StencilSpec spec;
  PointwiseSpec plain;
};

// The whole of the result's array, so that a stray store shows.
Values result_of(Backend& backend, Operation& operation, const Index3& count, int dimensions) {
  constexpr Index kMargin = 6;
  const Block block{.first = {3, 2, 1}, .count = count};
  Block readable{.count = count};
  for (int axis = 0; axis < dimensions; ++axis)
    readable = readable.slice(axis, -kMargin, (count[axis] + 1) / 2 * 2 + 2 * kMargin);
  std::vector<Array> arrays;
  std::vector<View> views;
  for (const ArrayType& type :
       {kComplex, kReal, {false, Precision::kDouble, axis_bit(0)}, kComplex}) {
    const Index values = type.bytes(readable.count) / type.element_bytes();
    arrays.emplace_back(backend, type, readable.count, random_values(values, arrays.size()));
    views.push_back(arrays.back().view().narrowed(readable, {}));
  }
  operation.run({block, views, {}, readable});
  return arrays.back().values();
}

void expect_as_written_out(Backend& backend, const Index3& count, int dimensions, bool mixes) {
  const RandomStencil stencil(dimensions, mixes, static_cast<unsigned>(count[0]));
  const std::unique_ptr<Backend> cpu = cpu::make_backend(FftChoice::kAuto);
  EXPECT_LT(relative_error(result_of(backend, *backend.prepare(stencil.spec), count, dimensions),
                           result_of(*cpu, *cpu->prepare(stencil.plain), count, dimensions)),
            1e-15)
      << dimensions << "D";
}

class WideStencil : public OnDevice {};
QUENCH_ON_DEVICES(WideStencil, kCpu, kEmulatedForward, kEmulatedReverse, kGpu);

TEST_P(WideStencil, RandomTemporariesAtRandomOffsets) {
  expect_as_written_out(backend(), {301, 1, 1}, 1, false);
  expect_as_written_out(backend(), {71, 37, 1}, 2, false);
  expect_as_written_out(backend(), {67, 9, 3}, 2, true);
  expect_as_written_out(backend(), {35, 18, 11}, 3, true);
}

// Two steps of a complex and a real field that drive each other, on a periodic block. Reading
// diagonally takes the stencil out of registers and into shared memory.
void expect_mixed_fields_to_wrap(Backend& backend, bool reads_diagonally) {
  const Index3 count{36, 30, 5};
  const formula::Offset ahead{1, reads_diagonally ? 1 : 0, 0};
  const auto step = [&](const std::array<Expr, 3>& u) {
    return std::array{u[0] + shifted(u[2], ahead), u[1] - shifted(u[0], 1, -1),
                      u[2] + shifted(u[1], 2, 1)};
  };
  const Value wave = Value::load(0, kComplex);
  StencilSpec spec{{.arrays = {kComplex, kReal, kComplex, kReal}}};
  std::array fields = step({wave.re, wave.im, Expr::load(1, 0, kAllAxes)});
  for (Expr& field : fields) field = spec.add_temporary(field);
  fields = step(fields);
  spec.map.outputs = {{3, fields[2]}, {2, {fields[0], fields[1]}}};

  // The halos are filled for back ends that cannot wrap, and are NaN for the others.
  const std::unique_ptr<Operation> stencil = backend.prepare(spec);
  const Block padded{{-2, -2, -2}, {count[0] + 4, count[1] + 4, count[2] + 4}};
  const auto place = [&](Index3 p) {
    for (int axis = 0; axis < kAxes; ++axis) p[axis] = (p[axis] + count[axis]) % count[axis];
    return p[0] + count[0] * (p[1] + count[1] * p[2]);
  };
  const auto each_padded_point = [&](const auto& visit) {
    for_each_point(padded.count, [&](const Index3& p, Index i) {
      bool inside = true;
      for (int axis = 0; axis < kAxes; ++axis) inside &= p[axis] >= 2 && p[axis] < count[axis] + 2;
      visit(i, place({p[0] - 2, p[1] - 2, p[2] - 2}), inside);
    });
  };
  std::array expected{random_values(Block{.count = count}.points(), 1),
                      random_values(Block{.count = count}.points(), 2)};
  std::vector<Array> arrays;
  std::vector<View> views;
  for (const ArrayType& type : spec.map.arrays) {
    Values values(padded.points(), NAN);
    each_padded_point([&](Index i, Index source, bool inside) {
      if (inside || !stencil->can_wrap()) values[i] = expected[arrays.size() % 2][source];
    });
    views.push_back(
        arrays.emplace_back(backend, type, padded.count, values).view().narrowed(padded, {}));
  }
  stencil->run({{.count = count}, views, {}, padded, stencil->can_wrap() ? kAllAxes : 0});

  for (int steps = 0; steps < 2; ++steps) {
    const std::array before = expected;
    for_each_point(count, [&](const Index3& p, Index i) {
      expected[0][i] += Complex(before[1][place({p[0] + 1, p[1] + ahead[1], p[2]})].real(),
                                -before[0][place({p[0], p[1] - 1, p[2]})].real());
      expected[1][i] = before[1][i].real() + before[0][place({p[0], p[1], p[2] + 1})].imag();
    });
  }
  for (const int field : {0, 1}) {
    const Values stored = arrays[2 + field].values();
    Values actual(expected[field].size());
    each_padded_point([&](Index i, Index source, bool inside) {
      if (inside) actual[source] = stored[i];
    });
    EXPECT_EQ(relative_error(actual, expected[field]), 0) << field;
  }
}

TEST_P(WideStencil, RealAndComplexFieldsShareAStencil) {
  for (const bool reads_diagonally : {false, true})
    expect_mixed_fields_to_wrap(backend(), reads_diagonally);
}

TEST(Emulator, RealAndComplexFieldsShareEveryKindOfStencilKernel) {
  for (const auto& [kind, reads_diagonally, shared_bytes] :
       {std::tuple{"register_stencil.cuh", false, 227 << 10},
        {"shared_stencil.cuh", true, 227 << 10},
        {"pointwise.cuh", true, 1024}}) {
    cuda::DeviceLimits limits = emulator::kH100;
    limits.shared_bytes_per_block = shared_bytes;
    emulator::EmulatedBackend backend(emulator::Order::kForward, FftChoice::kAuto, limits);
    backend.on_source = [header = kind](const cuda::ModuleSource& source) {
      EXPECT_NE(source.text.find(header), std::string::npos) << header;
      EXPECT_EQ(source.name, "stencil");
    };
    expect_mixed_fields_to_wrap(backend, reads_diagonally);
  }
}

TEST(CpuStencil, TheTilesOfALargeBlockJoinUpOnAnyNumberOfThreads) {
  const int usual = omp_get_max_threads();
  for (const int threads : {1, 5}) {
    omp_set_num_threads(threads);
    expect_as_written_out(*cpu::make_backend(FftChoice::kAuto), {300, 110, 17}, 3, false);
    expect_as_written_out(*cpu::make_backend(FftChoice::kAuto), {1100, 130, 1}, 2, true);
  }
  omp_set_num_threads(usual);
}

TEST(UnfusedStencil, PiecesOfALargeBlockJoinUp) {
  const Index3 count{90, 110, 60};
  const RandomStencil stencil(kAxes, false, 90);
  const std::unique_ptr<Backend> cpu = cpu::make_backend(FftChoice::kAuto);
  const std::unique_ptr<Operation> unfused = make_unfused_stencil(
      *cpu, stencil.spec, [&](const PointwiseSpec& map) { return cpu->prepare(map); });
  EXPECT_LT(relative_error(result_of(*cpu, *unfused, count, kAxes),
                           result_of(*cpu, *cpu->prepare(stencil.plain), count, kAxes)),
            1e-15);
}

TEST(Emulator, TemporariesThatFitNoTileGoThroughMemory) {
  cuda::DeviceLimits limits = emulator::kH100;
  limits.shared_bytes_per_block = 1024;
  emulator::EmulatedBackend backend(emulator::Order::kForward, FftChoice::kAuto, limits);
  backend.on_source = [](const cuda::ModuleSource& source) {
    EXPECT_NE(source.text.find("pointwise<"), std::string::npos);
  };
  expect_as_written_out(backend, {9, 8, 7}, 3, true);
}

}  // namespace
}  // namespace quench::test

// The named, typed arguments of kernels.
#include <gmock/gmock.h>

#include <stdexcept>

#include "solvers/exec/coefficient_cache.hpp"
#include "solvers/exec/grid_kernel.hpp"
#include "tests/support/arrays.hpp"
#include "tests/support/devices.hpp"

namespace quench::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr Index kPoints = 40;
constexpr ArrayArg kU = ArrayArg::field("u", quench::kReal);
constexpr ArrayArg kV = ArrayArg::field("v", quench::kReal);
constexpr ArrayArg kWave = ArrayArg::field("wave", quench::kComplex);
constexpr ResultName kSum{"sum"};

Domain line_on(Backend& backend) {
  const Grid grid{.points = {kPoints, 1, 1}};
  return {backend, Communicator::self(), grid, Decomposition::in_slabs(grid.points, 1),
          Precision::kDouble};
}

Values values_in(Domain& domain, const Field& field) {
  return read_values(domain.backend(), field.memory(), field.type(), kPoints);
}

// Sets the field to the index of each point.
void count_up(Domain& domain, Field& field) {
  GridKernel(domain, KernelSpec{"count_up", {{kU, Expr::index(0)}}}).run({kU, field});
}

class Arguments : public OnDevice {};
QUENCH_ON_DEVICES(Arguments, kCpu, kEmulatedForward, kGpu);

TEST_P(Arguments, AreFoundByNameInAnyOrder) {
  constexpr ScalarArg kScale("scale");
  constexpr ScalarArg kOffset("offset");
  Domain domain = line_on(backend());
  domain.reserve_fields({.real = 2});
  std::vector<Field> fields = domain.make_fields(2, quench::kReal);
  count_up(domain, fields[0]);
  GridKernel affine(domain, KernelSpec{"affine", {{kV, kU.re() * kScale + kOffset}}});

  affine.run({{kU, fields[0]}, {kV, fields[1]}, {kScale, 2.0}, {kOffset, 1.0}});
  EXPECT_EQ(values_in(domain, fields[1])[7], 15.0);
  affine.run({{kOffset, 2.0}, {kV, fields[1]}, {kScale, 3.0}, {kU, fields[0]}});
  EXPECT_EQ(values_in(domain, fields[1])[7], 23.0);
}

TEST_P(Arguments, ThatAreMissingOrOfAnotherTypeAreNamed) {
  Domain domain = line_on(backend());
  domain.reserve_fields({.real = 1, .complex = 1});
  Field real = domain.make_field(quench::kReal);
  Field complex = domain.make_field(quench::kComplex);
  GridKernel density(domain, KernelSpec{"density", {{kU, kWave.re() * kTime}}});

  const auto running = [&](const Bindings& bindings) {
    return [&density, bindings] { density.run(bindings); };
  };
  const auto fails_with = [](const char* text) {
    return ThrowsMessage<std::logic_error>(HasSubstr(text));
  };
  EXPECT_THAT(running({{kU, real}, Clock()}),
              fails_with("wave[0] of the kernel density is not bound"));
  EXPECT_THAT(running({{kU, real}, {kWave, complex}}),
              fails_with("t[0] of the kernel density is not bound"));
  EXPECT_THAT(running({{kU, complex}, {kWave, real}, Clock()}), fails_with("of another type"));
}

TEST_P(Arguments, ARealFieldIsStoredRealBesideAComplexOne) {
  Domain domain = line_on(backend());
  const Index before = backend().peak_bytes();
  domain.reserve_fields({.real = 1, .complex = 1});
  EXPECT_EQ(backend().peak_bytes() - before, 3 * kPoints * Index{sizeof(double)});

  Field real = domain.make_field(quench::kReal);
  Field complex = domain.make_field(quench::kComplex);
  count_up(domain, real);
  GridKernel(domain, KernelSpec{"mix", {{kWave, {kU.re(), -kU.re()}}}})
      .run({{kU, real}, {kWave, complex}});
  EXPECT_EQ(values_in(domain, complex).back(), Complex(kPoints - 1, 1 - kPoints));
}

TEST_P(Arguments, ACachedCoefficientFollowsItsParameter) {
  Domain domain = line_on(backend());
  domain.reserve_fields({.real = 1});
  Field field = domain.make_field(quench::kReal);
  CoefficientCache cache(domain);
  const Expr decay = cache.cached(Expr::apply(Op::kExp, -Expr::index(0) * kDt));
  ASSERT_GT(cache.bytes(), 0);
  GridKernel kernel(domain, KernelSpec{.name = "decay", .outputs = {{kU, decay}}, .cache = &cache});

  for (const double dt : {0.5, 0.125}) {
    cache.fill(domain, {kDt, dt});
    kernel.run({kU, field});
    EXPECT_NEAR(values_in(domain, field)[8].real(), std::exp(-8 * dt), 1e-15);
  }
}

TEST_P(Arguments, AReductionFeedsTheNextKernel) {
  constexpr ArrayArg kTotal = ArrayArg::device_scalar("total");
  Domain domain = line_on(backend());
  domain.reserve_fields({.real = 1});
  Field field = domain.make_field(quench::kReal);
  count_up(domain, field);
  GridKernel add_up(domain, KernelSpec{"add_up", {}, {sum_of(kSum, kU.re())}});
  GridKernel subtract(domain, KernelSpec{"subtract", {{kU, kU.re() - kTotal.re()}}});

  add_up.run({kU, field});
  subtract.run({{kU, field}, {kTotal, add_up.result_on_device(kSum)}});
  EXPECT_EQ(values_in(domain, field)[3], 3.0 - kPoints * (kPoints - 1) / 2.0);
}

// tests/manual holds the example of docs/architecture.md to the middle of this test.
TEST_P(Arguments, TheManualsExampleGivesTheMassBeforeTheDecay) {
  using quench::kReal;
  Domain domain = line_on(backend());
  domain.reserve_fields({.real = 1});
  Field u = domain.make_field(kReal);
  count_up(domain, u);

  constexpr ArrayArg kU = ArrayArg::field("u", kReal);
  constexpr ScalarArg kRate("rate");
  constexpr ResultName kMass{"mass"};

  GridKernel decay(domain, KernelSpec{.name = "decay",
                                      .outputs = {{kU, kU.re() * (1 - kRate)}},
                                      .reductions = {sum_of(kMass, kU.re())}});
  const double mass = decay.run({{kU, u}, {kRate, 0.01}}).results()[kMass];

  EXPECT_EQ(mass, kPoints * (kPoints - 1) / 2.0);
  EXPECT_DOUBLE_EQ(values_in(domain, u)[10].real(), 9.9);
}

}  // namespace
}  // namespace quench::test

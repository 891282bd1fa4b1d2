// Operations on the members of an ensemble, against each member's plain operation on the CPU.
#include <omp.h>

#include "kernels/cpu/backend.hpp"
#include "kernels/formula/bounds.hpp"
#include "kernels/formula/calculus.hpp"
#include "kernels/formula/neighbours.hpp"
#include "kernels/unfused_stencil.hpp"
#include "tests/support/arrays.hpp"
#include "tests/support/devices.hpp"

namespace quench::test {
namespace {

using formula::Key;

// The arrays of every case. Only the members' shared line has no member stride.
enum BatchSlot : std::uint8_t { kBatchInput, kBatchOutput, kSharedLine, kOwnLine, kOwnNumber };
constexpr ArrayType kLineType{.complex = false, .axes = axis_bit(0)};
constexpr std::array kBatchTypes{kComplex, kComplex, kLineType, kLineType, kResultType};

// A value of each member's own, from `first` up.
Expr scanned(Index members, double first) {
  std::vector<double> values(members);
  for (Index m = 0; m < members; ++m) values[m] = first + 1.0 / static_cast<double>(m + 2);
  return Expr::of_members(values);
}

Key seeds(Index members) {
  std::vector<std::uint64_t> words(members);
  for (Index m = 0; m < members; ++m) words[m] = point_math::scramble(m);
  words.back() = 0x7FF0000000000001;  // as a double, a signalling NaN
  return Key(words);
}

// A formula of x that differs between members in every way that it can.
Expr of_each_member(Index members) {
  return scanned(members, 1) * Expr::load(kSharedLine, 0, axis_bit(0)) +
         Expr::load(kOwnLine, 0, axis_bit(0)) * Expr::load(kOwnNumber, 0, 0) +
         Expr::apply(Op::kCos, Expr::scalar(0) * Expr::member()) +
         Expr::draw(seeds(members), {Expr::index(0), 0, 0});
}

PointwiseSpec plain(PointwiseSpec spec, Rewriter& alone) {
  spec.members = 1;
  for (Output& output : spec.outputs) output.value = output.value.each_part(alone);
  for (Reduction& reduction : spec.reductions) reduction.term = alone(reduction.term);
  return spec;
}

StencilSpec plain(StencilSpec spec, Rewriter& alone) {
  spec.map = plain(spec.map, alone);
  for (Expr& temporary : spec.temporaries) temporary = alone(temporary);
  return spec;
}

SweepSpec plain(SweepSpec spec, Rewriter& alone) {
  spec.members = 1;
  spec.repeats = false;
  for (SweepSpec::Step& step : spec.steps) {
    for (Value& value : step.values) value = value.each_part(alone);
    for (Reduction& reduction : step.reductions) reduction.term = alone(reduction.term);
  }
  return spec;
}

struct BatchShape {
  Index members;
  Index3 count;
  AxisSet halo_axes = 0;
  Index repetitions = 1;
};

// Random arrays for all members, with gaps between them in which a stray store would show.
class BatchArrays {
 public:
  BatchArrays(Backend& backend, const BatchShape& shape) : block_{.count = shape.count} {
    constexpr Index kHalo = 4;
    for (int axis = 0; axis < kAxes; ++axis) {
      if (shape.halo_axes & axis_bit(axis))
        readable_ = readable_.slice(axis, -kHalo, shape.count[axis] + 2 * kHalo);
    }
    for (const ArrayType& type : kBatchTypes) {
      const Index stride = type.bytes(readable_.count) / type.element_bytes() + 2;
      const Index all = stride * shape.members;
      const Array& array = arrays_.emplace_back(backend, ArrayType{type.complex}, Index3{all, 1, 1},
                                                random_values(all, views_.size()));
      View view = View::dense(array.view().data, type, readable_.count).narrowed(readable_, {});
      view.member_stride = views_.size() == kSharedLine ? 0 : stride;
      views_.push_back(view);
    }
  }

  void run(Operation& operation, Index repetitions) const {
    operation.run({block_, views_, kScalars, readable_, 0, repetitions});
  }
  void run_alone(Operation& operation, Index member) const {
    std::vector<View> own = views_;
    for (View& view : own) view = view.of_member(member);
    operation.run({block_, own, kScalars, readable_});
  }
  [[nodiscard]] Values values() const { return arrays_[kBatchOutput].values(); }

 private:
  static constexpr std::array kScalars{0.7};

  Block block_;
  Block readable_ = block_;
  std::vector<Array> arrays_;
  std::vector<View> views_;
};

template <class Spec>
void expect_as_alone(Backend& backend, Operation& batch, const Spec& spec,
                     const BatchShape& shape) {
  SCOPED_TRACE(testing::PrintToString(shape.count));
  const std::unique_ptr<Backend> cpu = cpu::make_backend(FftChoice::kAuto);
  const BatchArrays expected(*cpu, shape);
  Values results;
  for (Index member = 0; member < shape.members; ++member) {
    Rewriter alone = formula::of_member(member);
    const std::unique_ptr<Operation> own = cpu->prepare(plain(spec, alone));
    for (Index i = 0; i < shape.repetitions; ++i) expected.run_alone(*own, member);
    for (const double result : own->results()) results.emplace_back(result);
  }
  const BatchArrays actual(backend, shape);
  actual.run(batch, shape.repetitions);
  EXPECT_LT(relative_error(actual.values(), expected.values()), 1e-13);
  if (results.empty()) return;

  const std::vector<double> found = batch.results();
  EXPECT_LT(relative_error({found.begin(), found.end()}, results), 1e-13);
  const std::size_t last = found.size() / shape.members - 1;
  const View on_device = batch.result_on_device(last).of_member(shape.members - 1);
  EXPECT_EQ(read_values(backend, on_device.data, kReal, 1).front(), found.back());
}

template <class Spec>
void expect_as_alone(Backend& backend, const Spec& spec, const BatchShape& shape) {
  expect_as_alone(backend, *backend.prepare(spec), spec, shape);
}

PointwiseSpec batch_map(Index members) {
  return {.arrays = {kBatchTypes.begin(), kBatchTypes.end()}, .members = members};
}

SweepSpec batch_sweep(const BatchShape& shape, int axis) {
  SweepSpec spec;
  spec.axis = axis;
  spec.length = shape.count[axis];
  spec.lines = Block{.count = shape.count}.points() / spec.length;
  spec.breadth = shape.count[other_axes(axis)[0]];
  spec.arrays = {kBatchTypes.begin(), kBatchTypes.end()};
  spec.members = shape.members;
  return spec;
}

// A split step of the array in kBatchOutput, which keeps the norm.
SweepSpec split_step_of(const BatchShape& shape, int axis, const Expr& kinetic) {
  SweepSpec spec = batch_sweep(shape, axis);
  const Value psi = Value::carried();
  spec.load(kBatchOutput)
      .forward()
      .multiply(unit_phase(kinetic) / static_cast<double>(spec.length));
  return spec.inverse().multiply(unit_phase(of_each_member(shape.members) + abs_squared(psi) / 16));
}

// Two steps of diffusion. Diagonal neighbours keep it out of a GPU's registers.
StencilSpec two_steps_of(Index members, int dimensions, bool is_diagonal) {
  StencilSpec spec{batch_map(members)};
  const auto step = [&](const Expr& u) {
    Expr sum = is_diagonal ? shifted(u, {1, dimensions > 1 ? 1 : 0, 0}) : u;
    for (int axis = 0; axis < dimensions; ++axis)
      sum = sum + shifted(u, axis, 1) + shifted(u, axis, -1);
    return fma(scanned(members, 0), sum, Expr::load(kOwnNumber, 0, 0));
  };
  const Value in = Value::load(kBatchInput, kComplex);
  const Expr half_way = spec.add_temporary(step(in.re));
  spec.map.outputs = {{kBatchOutput, {step(half_way), in.im + Expr::draw(seeds(members))}}};
  spec.affordable_cost = 200;
  return spec;
}

class Members : public OnDevice {};
QUENCH_ON_DEVICES(Members, kCpu, kEmulatedReverse, kGpu);
class MemberSweeps : public OnDevice {};
QUENCH_ON_DEVICES(MemberSweeps, kCpu, kCpuLibrary, kEmulatedReverse, kGpu, kGpuLibrary);

TEST_P(Members, MapsAndReductionsAreThoseOfEachAlone) {
  constexpr Index kMembers = 7;
  PointwiseSpec spec = batch_map(kMembers);
  const Value value = Value::load(kBatchInput, kComplex) * Value(of_each_member(kMembers)) +
                      Value(Expr::draw(seeds(kMembers)) + Expr::index(2));
  spec.outputs = {{kBatchOutput, value}};
  for (const bool reduces : {false, true}) {
    if (reduces) spec.reductions = {{ReduceOp::kSum, value.re}, {ReduceOp::kMax, value.im}};
    for (const Index3& count : {Index3{16, 1, 1}, {300, 1, 1}, {5, 3, 4}, {130, 35, 2}})
      expect_as_alone(backend(), spec, {kMembers, count});
  }
}

TEST_P(Members, DrawsHaveTheBitsOfEachKey) {
  constexpr Index kMembers = 3;
  const Key key = seeds(kMembers);
  const Array draws(backend(), kReal, {kMembers, 1, 1});
  View view = draws.view();
  view.member_stride = 1;
  backend()
      .prepare(
          PointwiseSpec{.arrays = {kReal}, .outputs = {{0, Expr::draw(key)}}, .members = kMembers})
      ->run({{}, {&view, 1}, {}});
  for (Index member = 0; const Complex draw : draws.values())
    EXPECT_EQ(draw.real(), point_math::uniform_draw(key.of_member(member++), 0, 0, 0));
}

TEST_P(Members, FunctionsOfTimeKeepTheirPhaseInSinglePrecision) {
  constexpr std::array kTime{12345.6789};
  const std::vector<double> frequencies{100.1, 200.2};
  const Expr wave = Expr::apply(Op::kCos, Expr::of_members(frequencies) * Expr::scalar(0));
  const std::unique_ptr<Operation> sum =
      backend().prepare(PointwiseSpec{.arithmetic = Precision::kSingle,
                                      .reductions = {{ReduceOp::kSum, wave * Expr::index(0)}},
                                      .members = 2});
  sum->run({{.count = {2, 1, 1}}, {}, kTime});
  for (std::size_t member = 0; const double frequency : frequencies)
    EXPECT_NEAR(sum->results().at(member++), std::cos(frequency * kTime[0]), 1e-6);
}

TEST_P(Members, StencilsAreThoseOfEachAlone) {
  constexpr Index kMembers = 3;
  for (const auto& [count, dimensions, is_diagonal] :
       {std::tuple{Index3{70, 9, 1}, 2, false}, {{34, 32, 3}, 3, true}}) {
    const StencilSpec spec = two_steps_of(kMembers, dimensions, is_diagonal);
    expect_as_alone(backend(), spec, {kMembers, count, first_axes(dimensions)});
  }
}

TEST_P(Members, UnfusedStencilsAreThoseOfEachAlone) {
  const StencilSpec spec = two_steps_of(3, 2, true);
  const std::unique_ptr<Operation> batch = make_unfused_stencil(
      backend(), spec, [&](const PointwiseSpec& map) { return backend().prepare(map); });
  expect_as_alone(backend(), *batch, spec, {3, {10, 7, 1}, first_axes(2)});
}

TEST_P(MemberSweeps, TransformsAndSumsAreThoseOfEachAlone) {
  for (const auto& [shape, axis, reduces] : {std::tuple{BatchShape{11, {16, 1, 1}}, 0, true},
                                             {{3, {9, 20, 3}}, 1, false},
                                             {{3, {9, 5, 16}}, 2, true},
                                             {{5, {14, 3, 1}}, 0, true}}) {
    SweepSpec spec = split_step_of(shape, axis, scanned(shape.members, 0) * Expr::index(axis));
    const Value psi = Value::carried();
    if (reduces) spec.reduce({{ReduceOp::kMin, psi.re}, {ReduceOp::kSum, abs_squared(psi)}});
    expect_as_alone(backend(), spec.store(kBatchOutput), shape);
  }
}

TEST_P(MemberSweeps, RepetitionsAreLaunchesInARow) {
  for (const Index members : {1, 11}) {
    const BatchShape shape{.members = members, .count = {32, 1, 1}, .repetitions = 3};
    SweepSpec spec =
        split_step_of(shape, 0, Expr::load(kSharedLine, 0, axis_bit(0))).store(kBatchOutput);
    spec.repeats = true;
    EXPECT_TRUE(spec.ends_as_it_begins());
    expect_as_alone(backend(), spec, shape);

    // A resumed run groups its steps otherwise, and must keep its bits.
    const std::unique_ptr<Operation> sweep = backend().prepare(spec);
    const BatchArrays at_once(backend(), shape);
    const BatchArrays in_parts(backend(), shape);
    at_once.run(*sweep, 3);
    for (const Index repetitions : {1, 2}) in_parts.run(*sweep, repetitions);
    EXPECT_EQ(at_once.values(), in_parts.values());
  }
}

TEST(MemberOperations, ASweepThatReadsItsLinesAgainRepeatsThroughMemory) {
  const BatchShape shape{.members = 3, .count = {16, 1, 1}, .repetitions = 3};
  SweepSpec spec = split_step_of(shape, 0, Expr::index(0) / 8);
  spec.multiply(unit_phase(Value::load(kBatchOutput, kComplex).re)).store(kBatchOutput).repeats =
      true;
  EXPECT_FALSE(spec.ends_as_it_begins());
  expect_as_alone(*cpu::make_backend(FftChoice::kAuto), spec, shape);
}

TEST(MemberOperations, ThreadsShareOutTheMembers) {
  const int threads = omp_get_max_threads();
  omp_set_num_threads(3);
  const std::unique_ptr<Backend> cpu = cpu::make_backend(FftChoice::kAuto);
  const BatchShape shape{37, {256, 1, 1}, axis_bit(0)};
  SweepSpec sweep = split_step_of(shape, 0, Expr::index(0) / 8);
  expect_as_alone(*cpu, sweep.reduce({{ReduceOp::kSum, Value::carried().re}}).store(kBatchOutput),
                  shape);
  expect_as_alone(*cpu, two_steps_of(shape.members, 1, false), shape);
  omp_set_num_threads(threads);
}

TEST(MemberOperations, AFormulaForOtherMembersIsRefused) {
  const std::unique_ptr<Backend> cpu = cpu::make_backend(FftChoice::kAuto);
  for (const Expr& term : {scanned(3, 0), Expr::draw(seeds(3))})
    EXPECT_THROW(cpu->prepare(PointwiseSpec{.reductions = {{ReduceOp::kSum, term}}}),
                 std::logic_error);
}

TEST(MemberFormulas, ValuesAreFolded) {
  const Expr g = Expr::of_members({1, 2, 4});
  EXPECT_TRUE(Expr::of_members({3, 3}).is(3));
  EXPECT_TRUE((g / g).is(1));
  EXPECT_TRUE(std::ranges::equal((2 * g + 1).member_values(), std::array{3, 5, 9}));
  EXPECT_TRUE(formula::of_member(2)(g * Expr::member()).is(8));
  Rewriter merged = formula::merger();
  EXPECT_EQ(merged(g + g).identity(), merged(2 * g).identity());
  EXPECT_FALSE(Key(std::vector<std::uint64_t>{5, 5}).is_per_member());
}

TEST(MemberFormulas, BoundsCoverAllMembersAndCalculusSeesAConstant) {
  const Expr formula = Expr::of_members({1, -2, 4}) * Expr::coordinate(0);
  const formula::Enclosure bound =
      Bounds(formula)([](const Expr& /*x*/) { return formula::Interval{1, 2}; });
  EXPECT_NEAR(bound.range.lower, -4, 1e-12);
  EXPECT_NEAR(bound.range.upper, 8, 1e-12);
  EXPECT_FALSE(bound.may_switch());
  const Expr slope = formula::differential(formula, [](const Expr& /*x*/) { return 1; });
  EXPECT_TRUE(std::ranges::equal(slope.member_values(), std::array{1, -2, 4}));
}

TEST(MemberFormulas, APointNeedsItsMember) {
  for (const Expr& formula : {scanned(3, 0), Expr::draw(seeds(3), {0, 0, 0})}) {
    EXPECT_THROW(formula::PointValues{formula}([](const Expr& /*leaf*/) { return 0.0; }),
                 std::logic_error);
  }
}

}  // namespace
}  // namespace quench::test

// A GPU defers launch-bound kernels, and replays batches that repeat as graphs. Neither may change
// a result.
#include <random>

#include "tests/support/arrays.hpp"
#include "tests/support/devices.hpp"

namespace quench::test {
namespace {

// x = (3 x + addend + scalar) mod a prime, which a launch that is lost, stale or out of turn
// spoils.
class LaunchOrder : public OnDevice {
 protected:
  static constexpr Index kPrime = 100003;
  static constexpr Index3 kOnePoint{1, 1, 1};

  void SetUp() override {
    OnDevice::SetUp();
    if (IsSkipped()) return;
    const Expr sum = 3 * Value::load(0, kComplex).re + Value::load(1, kReal).re + Expr::scalar(0);
    step_ = backend().prepare(PointwiseSpec{
        .arrays = {kComplex, kReal}, .outputs = {{0, Expr::apply(Op::kMod, sum, double{kPrime})}}});
    x_ = std::make_unique<Array>(backend(), kComplex, kOnePoint, Values{0});
    set_addend(1);
  }

  void set_addend(Index addend) {
    addend_.reset();
    addend_ = std::make_unique<Array>(backend(), kReal, kOnePoint, Values{double(addend)});
    addend_value_ = addend;
  }

  void step(Index scalar) {
    step_->run({{}, std::array{x_->view(), addend_->view()}, std::array{double(scalar)}});
    expected_ = (3 * expected_ + addend_value_ + scalar) % kPrime;
  }

  void expect_in_step() const { ASSERT_EQ(x_->values(), Values{double(expected_)}); }

 private:
  std::unique_ptr<Operation> step_;
  std::unique_ptr<Array> x_;
  std::unique_ptr<Array> addend_;
  Index addend_value_ = 0;
  Index expected_ = 0;
};

QUENCH_ON_DEVICES(LaunchOrder, kCpu, kGpu);

TEST_P(LaunchOrder, HoldsWhenArgumentsRepeat) {
  for (const Index period : {1, 2, 5, 7}) {
    for (int row = 0; row < 6; ++row) {
      for (Index i = 0; i < 700; ++i) step(i % period);
      expect_in_step();
    }
  }
}

TEST_P(LaunchOrder, HoldsWhenArgumentsNeverRepeatOrOnlyForAWhile) {
  for (Index i = 0; i < 10'000; ++i) step(i);
  for (Index i = 0; i < 50'000; ++i) step(i / 400);
  expect_in_step();
}

TEST_P(LaunchOrder, HoldsAmongEventsAndArraysThatComeAndGo) {
  std::mt19937 random(8);
  const std::unique_ptr<Event> event = backend().make_event();
  for (int round = 0; round < 200; ++round) {
    for (auto left = random() % 40; left > 0; --left) step(2);
    switch (random() % 4) {
      case 0: set_addend(round % 3); break;
      case 1: event->record(StreamId::kMain); break;
      case 2: event->wait(); break;
      default: expect_in_step();
    }
  }
  expect_in_step();
}

}  // namespace
}  // namespace quench::test

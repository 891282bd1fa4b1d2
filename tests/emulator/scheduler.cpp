#include "tests/emulator/scheduler.hpp"

#include <ucontext.h>

#include <algorithm>
#include <csetjmp>
#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

#include "kernels/cuda/device/arguments.cuh"

namespace quench::emulator {
namespace {

using device::kWarp;

constexpr std::size_t kStackBytes = 64 << 10;
constexpr std::byte kPoison{0xFF};  // a NaN in either precision

enum class Stop : std::uint8_t { kNotYet, kWarpBarrier, kBlockBarrier, kEnd };

struct Fibre {
  jmp_buf registers{};
  std::vector<std::byte> stack = std::vector<std::byte>(kStackBytes);
  Stop stop = Stop::kNotYet;
  double offered = 0;  // the value that this thread gives to a shuffle
};

// The scheduler's state is global, because makecontext passes no pointers.
struct {
  std::vector<std::unique_ptr<Fibre>> fibres;
  jmp_buf scheduler{};
  int current = 0;
  void (*entry)(const void*) = nullptr;
  const void* arguments = nullptr;
} machine;

// Fibres switch by jumps, because swapcontext makes a system call, which would take most of the
// time.
void yield(Stop stop) {
  Fibre& fibre = *machine.fibres[machine.current];
  fibre.stop = stop;
  if (_setjmp(fibre.registers) == 0) _longjmp(machine.scheduler, 1);
}

double shuffle_down(double value, int distance) {
  const int self = machine.current;
  machine.fibres[self]->offered = value;
  yield(Stop::kWarpBarrier);
  const int lane = self % kWarp + distance;
  if (lane >= 0 && lane < kWarp) value = machine.fibres[self + distance]->offered;
  yield(Stop::kWarpBarrier);
  return value;
}

// A fibre that has ended serves the next block.
[[noreturn]] void thread_main() {
  for (;;) {
    machine.entry(machine.arguments);
    yield(Stop::kEnd);
  }
}

[[gnu::noinline]] void start(Fibre& fibre) {
  ucontext_t context{};
  getcontext(&context);
  context.uc_stack.ss_sp = fibre.stack.data();
  context.uc_stack.ss_size = fibre.stack.size();
  makecontext(&context, thread_main, 0);
  setcontext(&context);
}

void run_to_next_stop(Fibre& fibre) {
  if (_setjmp(machine.scheduler) != 0) return;
  if (fibre.stop != Stop::kNotYet) _longjmp(fibre.registers, 1);
  start(fibre);
}

Dim3 place_in(const Dim3& size, unsigned number) {
  return {number % size.x, number / size.x % size.y, number / size.x / size.y};
}

int in_order(int i, int count, Order order) { return order == Order::kForward ? i : count - 1 - i; }

// Runs `count` members, each to its next stop, which must be the same for all.
template <class Resume>
Stop run_each(int count, Order order, Resume resume) {
  const Stop stop = resume(in_order(0, count, order));
  for (int i = 1; i < count; ++i) {
    if (resume(in_order(i, count, order)) != stop) {
      throw std::logic_error("threads wait at different barriers");
    }
  }
  return stop;
}

void run_block(ThreadContext& context, int threads, Order order) {
  for (int thread = 0; thread < threads; ++thread) {
    Stop& stop = machine.fibres[thread]->stop;
    if (stop != Stop::kEnd) stop = Stop::kNotYet;  // a faulty kernel left it at a barrier
  }
  const auto resume_warp = [&](int warp) {
    const auto resume_lane = [&](int lane) {
      machine.current = warp * kWarp + lane;
      context.thread = place_in(context.block_size, machine.current);
      run_to_next_stop(*machine.fibres[machine.current]);
      return machine.fibres[machine.current]->stop;
    };
    Stop stop = Stop::kWarpBarrier;
    while (stop == Stop::kWarpBarrier) stop = run_each(kWarp, order, resume_lane);
    return stop;
  };
  while (run_each(threads / kWarp, order, resume_warp) != Stop::kEnd) {
  }
}

}  // namespace

void run_grid(const EmulatedKernel& kernel, cuda::Module::Entry entry,
              const cuda::Geometry& geometry, const void* arguments, Order order) {
  const auto& [blocks, threads, shared_bytes, blocks_wait, launch_bound] = geometry;
  const auto thread_count = static_cast<int>(threads[0] * threads[1] * threads[2]);
  const auto block_count = static_cast<int>(blocks[0] * blocks[1] * blocks[2]);
  if (thread_count % kWarp != 0 || shared_bytes > kMaxSharedBytes) {
    throw std::logic_error("the launch has part of a warp, or too much shared memory");
  }
  if (std::max(blocks[1], blocks[2]) > cuda::kMaxBlocksAlongAxis)
    throw std::logic_error("the launch has too many blocks along y or z");
  while (std::ssize(machine.fibres) < thread_count) {
    machine.fibres.push_back(std::make_unique<Fibre>());
  }
  machine.entry = entry == cuda::Module::Entry::kRun ? kernel.run : kernel.finish;
  machine.arguments = arguments;
  ThreadContext& context = *kernel.context;
  context = {.thread = {},
             .block = {},
             .block_size = {threads[0], threads[1], threads[2]},
             .grid_size = {blocks[0], blocks[1], blocks[2]},
             .sync_block = [] { yield(Stop::kBlockBarrier); },
             .sync_warp = [] { yield(Stop::kWarpBarrier); },
             .shuffle_down = shuffle_down};

  const std::span shared(kernel.shared_memory(), shared_bytes + kGuardBytes);
  for (int i = 0; i < block_count; ++i) {
    context.block = place_in(context.grid_size, blocks_wait ? i : in_order(i, block_count, order));
    std::ranges::fill(shared, kPoison);
    run_block(context, thread_count, order);
    if (std::ranges::count(shared.last(kGuardBytes), kPoison) != kGuardBytes) {
      throw std::logic_error("a block wrote past its shared memory");
    }
  }
}

}  // namespace quench::emulator

// What a solver can ask of a back end. Each operation is described once, in formulas, and then run
// many times. A formula names arrays and scalars by their slot in the Launch.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "kernels/base/block.hpp"
#include "kernels/formula/value.hpp"

namespace quench {

// A sum or extreme over the block, kept in double. Its bits do not depend on the thread count.
struct Reduction {
  ReduceOp op;
  formula::Expr term;
};

constexpr std::size_t kMaxReductions = 32;

// The type of Operation::result_on_device(): one double, the same at every point.
constexpr ArrayType kResultType{.complex = false, .axes = 0};
// The view of one entry in an array of `count` results. Throws if there is no such entry.
View result_view(void* results, std::size_t count, std::size_t reduction);

struct Output {
  int slot;
  formula::Value value;
};

// `map` and `reduce`, which share a traversal: at each point, read, then write the outputs and add
// to the reductions. An array may be both read and written, unless it is read at an offset. What
// lies at an offset must exist, even where the formula discards it.
struct PointwiseSpec {
  Precision arithmetic = Precision::kDouble;  // the least; the CPU always works in double
  std::vector<ArrayType> arrays{};
  std::vector<Output> outputs{};
  std::vector<Reduction> reductions{};
  std::string name{};  // of the kernel in a profiler; see kernel_name()

  // The real and imaginary part of each output, then each reduction's term.
  [[nodiscard]] std::vector<formula::Expr> roots() const;
  [[nodiscard]] std::vector<int> output_slots() const;
};

// `stencil`: a map whose formulas also read interim fields, which never reach memory. So a pass can
// hold several time steps. A value has the same bits however the steps are grouped into passes:
// nothing is contracted, and fma() is the only fused operation.
struct StencilSpec {
  // Arrays that vary along every axis of the grid have the same strides. One may be both read and
  // written if only the outputs read it, at the point. With interims there are no reductions.
  PointwiseSpec map;
  // Each may read the arrays and the earlier interims, at any offset.
  std::vector<formula::Expr> temporaries{};
  // In multiplications. With more arithmetic than this, separate passes would be no slower.
  int affordable_cost = 96;
  // Only the speed depends on these two, which may be left at 0.
  Index points = 0;  // about how many a launch has
  Index3 grid{};     // the points of the whole

  // Along each axis, the points of the grid if the formulas discard all that lies beyond its two
  // ends, and otherwise 0. No interim is worked out there, so the halo need serve only one formula.
  Index3 between_walls{};

  // Adds an interim, and gives the formula that reads it.
  formula::Expr add_temporary(const formula::Expr& value);
  // The interims, then the map's roots.
  [[nodiscard]] std::vector<formula::Expr> roots() const;
  // How many points beyond the block its outputs depend on.
  [[nodiscard]] int reach() const;
};

// Both transforms keep the sum of squares up to a factor n, so forward then inverse multiplies by
// n.
enum class Basis : std::uint8_t {
  kFourier,  // mode m is exp(2 pi i m p / n) at point p
  kSine,     // mode m is sin(pi (m + 1) (p + 1/2) / n)
};

constexpr int kMaxCarried = 8;

// `sweep`: each line along one axis carries complex values through a list of steps: as many as the
// last assignment gave, and mostly one. After a forward transform, the index along that axis counts
// modes. The transforms must negate_if_odd in direction. A store to a real array keeps the real
// part.
class SweepSpec {
 public:
  struct Step {
    enum class Kind : std::uint8_t { kAssign, kMultiply, kReduce, kStore, kForward, kInverse };
    Kind kind;
    std::vector<formula::Value> values{};  // these two have one entry for each carried value
    std::vector<int> slots{};
    std::vector<Reduction> reductions{};
    int carried = 1;  // how many values it leaves

    [[nodiscard]] bool is_transform() const {
      return kind == Kind::kForward || kind == Kind::kInverse;
    }
    [[nodiscard]] std::vector<formula::Expr> roots() const;
  };

  int axis = 0;
  Index length = 1;
  Index lines = 1;  // about how many a launch has; only the speed and the rounding depend on it
  Basis basis = Basis::kFourier;
  Precision arithmetic = Precision::kDouble;
  // Each array must have stride 1 along the first axis on which it varies.
  std::vector<ArrayType> arrays;
  std::vector<Step> steps;
  Index breadth = 1;  // as `lines`: how many lie side by side in the whole grid, on the nearer axis
  std::string name{};  // of the kernel in a profiler; see kernel_name()

  SweepSpec& load(int slot) { return assign(formula::Value::load(slot, arrays.at(slot))); }
  SweepSpec& assign(const formula::Value& value) { return assign(std::vector{value}); }
  SweepSpec& assign(std::vector<formula::Value> values);
  SweepSpec& multiply(const formula::Value& factor) { return multiply(std::vector{factor}); }
  SweepSpec& multiply(std::vector<formula::Value> factors);
  SweepSpec& reduce(const std::vector<Reduction>& reductions);
  SweepSpec& store(int slot) { return store(std::vector{slot}); }
  SweepSpec& store(std::vector<int> slots) {
    return add({Step::Kind::kStore, {}, std::move(slots)});
  }
  SweepSpec& forward() { return add({Step::Kind::kForward}); }
  SweepSpec& inverse() { return add({Step::Kind::kInverse}); }

  // Whether the steps before the first transform see modes.
  [[nodiscard]] bool starts_at_modes() const;
  [[nodiscard]] std::vector<ReduceOp> reduce_ops() const;
  [[nodiscard]] int most_carried() const;
  [[nodiscard]] std::set<int> slots_read() const;
  [[nodiscard]] std::set<int> slots_stored() const;

  SweepSpec& add(Step step);
};

// `fft`: unnormalised complex transforms, in place, of `batch` dense arrays.
struct FftSpec {
  Precision precision = Precision::kDouble;
  std::vector<Index> lengths;  // the fastest first
  Index batch = 1;
  bool interleaved = false;  // the batch index runs fastest; otherwise slowest
};

enum class Direction : std::uint8_t { kForward, kInverse };

struct Launch {
  Block block;
  std::span<const View> arrays;
  std::span<const double> scalars;
  // For a stencil: the local points at which the arrays exist, halos included. Along x they come in
  // pairs that are aligned in memory.
  Block readable{};
  // For one that can_wrap(): along these axes the block is its own neighbour, and fields need no
  // halo. It must be as long as the reach there, and of even length along x.
  AxisSet wraps = 0;
};

// A spec's name, or `kind` if it has none. Names are constants of the program, never a user's text,
// so one that is not an identifier is a logic_error.
std::string kernel_name(const std::string& name, const char* kind);

std::set<int> slots_loaded(std::span<const formula::Expr> roots);
// As many specs as it takes to hold the reductions, of which an operation has kMaxReductions.
std::vector<PointwiseSpec> in_batches(PointwiseSpec spec, std::span<const Reduction> reductions);
std::vector<ReduceOp> ops_of(std::span<const Reduction> reductions);
// The same reductions over only the points where `part` is not 0.
std::vector<Reduction> within(const formula::Expr& part, std::vector<Reduction> reductions);

class Operation {
 public:
  virtual ~Operation() = default;

  // May return before the work is done. A back end's operations and copies run in order.
  virtual void run(const Launch& launch) = 0;

  // The reductions of the last run, in the order in which they were given. Waits for them.
  virtual std::vector<double> results() { return {}; }

  // One reduction as an array of kResultType in device memory, which later operations can load with
  // no wait on the host. The view lasts as long as this operation, and shows its latest run. Unlike
  // a scalar, the value is rounded to the reader's precision before any arithmetic on it.
  virtual View result_on_device(std::size_t reduction);

  [[nodiscard]] virtual bool can_wrap() const { return false; }
};

// `relay`: sweeps along x and y without reductions, its sweeps, one after another on the same block
// and the same slots. It takes a few planes at a time through all of them, while those are in
// cache. The bits are those of the sweeps apart.
class PlaneFusedSweeps {
 public:
  static constexpr std::size_t kMostSweeps = 8;

  virtual ~PlaneFusedSweeps() = default;
  virtual void run(std::span<const Launch> sweeps) = 0;
};

class Fft {
 public:
  virtual ~Fft() = default;
  virtual void run(std::byte* data, Direction direction) = 0;
};

}  // namespace quench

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
  Expr term;
};

constexpr std::size_t kMaxReductions = 32;

// The type of Operation::result_on_device(): one double, the same at every point.
constexpr ArrayType kResultType{.complex = false, .axes = 0};
// The view of one entry in an array of `count` results for each member. Throws if there is no such
// entry.
View result_view(void* results, std::size_t count, std::size_t reduction, Index members = 1);

struct Output {
  int slot;
  Value value;
};

// A map, with optional reductions: at each point it reads the arrays, and then writes the outputs
// and adds to the reductions. An array may be both read and written, unless it is read at an
// offset. An element at an offset must exist, even where the formula discards it.
struct PointwiseSpec {
  Precision arithmetic = Precision::kDouble;  // the CPU always works in double
  std::vector<ArrayType> arrays{};
  std::vector<Output> outputs{};
  std::vector<Reduction> reductions{};
  std::string name{};  // what a profiler calls the kernel; see kernel_name()
  // Every launch covers so many members of an ensemble, each on the whole block. They find their
  // arrays by View::member_stride, and share the scalars.
  Index members = 1;

  // The real and imaginary part of each output, then each reduction's term.
  [[nodiscard]] std::vector<Expr> roots() const;
  [[nodiscard]] std::vector<int> output_slots() const;
};

// A stencil: a map whose formulas also read temporary fields, which need not reach memory. So one
// kernel can hold several time steps (temporal blocking). A value has the same bits however the
// steps are grouped into kernels, because nothing is contracted and fma() is the only fused
// operation.
struct StencilSpec {
  // The outputs and the arrays. Arrays that vary along every axis of the grid, real or complex,
  // have the same strides in elements. An array may be both read and written if only the outputs
  // read it, and at no offset. A stencil with temporaries has no reductions.
  PointwiseSpec map;
  // Each temporary may read the arrays and the earlier temporaries, at any offset.
  std::vector<Expr> temporaries{};
  // The arithmetic at a point, in multiplications, above which separate kernels would be no slower.
  int affordable_cost = 96;
  // Only the speed depends on `points` and `grid`, which may be left at 0.
  Index points = 0;  // about how many points each member has in a launch
  Index3 grid{};     // the points of the whole grid

  // The grid's points along each axis where the formulas discard all that lies beyond both ends,
  // and otherwise 0. No temporary is computed beyond such a wall, so the halo there need only serve
  // one formula.
  Index3 between_walls{};

  // Adds a temporary, and returns the formula that reads it.
  Expr add_temporary(const Expr& value);
  // The temporaries, and then the map's roots.
  [[nodiscard]] std::vector<Expr> roots() const;
  // How many points beyond the block the outputs depend on.
  [[nodiscard]] int reach() const;
};

// The modes of a sweep's transform. Each transform multiplies the sum of squares by n, so a forward
// and then an inverse one multiply the values by n.
enum class Basis : std::uint8_t {
  kFourier,  // mode m is exp(2 pi i m p / n) at point p
  kSine,     // mode m is sin(pi (m + 1) (p + 1/2) / n)
};

constexpr int kMaxCarried = 8;

// A sweep: each line along one axis carries complex values through a list of steps. It carries as
// many values as the last assignment gave, which is mostly one. After a forward transform, the
// index along that axis counts modes. The transforms must alternate in direction. A store to a real
// array keeps the real part.
class SweepSpec {
 public:
  struct Step {
    enum class Kind : std::uint8_t { kAssign, kMultiply, kReduce, kStore, kForward, kInverse };
    Kind kind;
    std::vector<Value> values{};  // values and slots have one entry per carried value
    std::vector<int> slots{};
    std::vector<Reduction> reductions{};
    int carried = 1;  // how many values are carried after this step

    [[nodiscard]] bool is_transform() const {
      return kind == Kind::kForward || kind == Kind::kInverse;
    }
    [[nodiscard]] std::vector<Expr> roots() const;
  };

  int axis = 0;
  Index length = 1;
  Index lines = 1;  // about how many lines a launch has; affects only speed and rounding
  Basis basis = Basis::kFourier;
  Precision arithmetic = Precision::kDouble;
  // Each array must have stride 1 along the first axis on which it varies.
  std::vector<ArrayType> arrays;
  std::vector<Step> steps;
  // How many lines lie side by side in the whole grid, along the faster of the other two axes. Only
  // the speed and the rounding depend on the number.
  Index breadth = 1;
  std::string name{};  // what a profiler calls the kernel; see kernel_name()
  // With the Fourier basis, if this is not 0: the steps at modes see only so many of the first, and
  // an inverse transform takes the others as 0. The arrays of those steps need be no longer. This
  // makes the real transforms, since a real line's negative modes repeat its positive ones.
  Index kept_modes = 0;
  Index members = 1;  // as in a PointwiseSpec; `lines` and `breadth` are those of one member
  // Whether launches may have Launch::repetitions. The sweep must have no reductions. Its lines
  // stay on the chip throughout if it ends_as_it_begins().
  bool repeats = false;

  SweepSpec& load(int slot) { return assign(Value::load(slot, arrays.at(slot))); }
  SweepSpec& assign(const Value& value) { return assign(std::vector{value}); }
  SweepSpec& assign(std::vector<Value> values);
  SweepSpec& multiply(const Value& factor) { return multiply(std::vector{factor}); }
  SweepSpec& multiply(std::vector<Value> factors);
  SweepSpec& reduce(const std::vector<Reduction>& reductions);
  SweepSpec& store(int slot) { return store(std::vector{slot}); }
  SweepSpec& store(std::vector<int> slots) {
    return add({Step::Kind::kStore, {}, std::move(slots)});
  }
  SweepSpec& forward() { return add({Step::Kind::kForward}); }
  SweepSpec& inverse() { return add({Step::Kind::kInverse}); }

  // Whether the steps before the first transform see modes.
  [[nodiscard]] bool starts_at_modes() const;
  // The slots that a step copies to the carried values, if it does nothing else.
  [[nodiscard]] std::vector<int> plain_loads(const Step& step) const;
  // Whether the last step stores, unrounded, just what the first would load again, and no step
  // between them reads those arrays or stores any.
  [[nodiscard]] bool ends_as_it_begins() const;
  [[nodiscard]] Index all_lines() const { return members * lines; }
  [[nodiscard]] Index modes() const { return kept_modes > 0 ? kept_modes : length; }
  [[nodiscard]] std::vector<ReduceOp> reduce_ops() const;
  [[nodiscard]] int most_carried() const;
  [[nodiscard]] std::set<int> slots_read() const;
  [[nodiscard]] std::set<int> slots_stored() const;

  SweepSpec& add(Step step);
};

// Unnormalised complex transforms, in place, of `batch` dense arrays.
struct FftSpec {
  Precision precision = Precision::kDouble;
  std::vector<Index> lengths;  // the fastest axis first
  Index batch = 1;
  bool interleaved = false;  // whether the batch index runs fastest rather than slowest
};

enum class Direction : std::uint8_t { kForward, kInverse };

struct Launch {
  Block block;  // A sweep's must begin at 0 along its axis.
  std::span<const View> arrays;
  std::span<const double> scalars;
  // For a stencil: the local points at which the arrays exist, halos included. Along x they come in
  // pairs that are aligned in memory, in every member.
  Block readable{};
  // For a stencil that can_wrap(): the axes along which the block is periodic, so that fields need
  // no halo. The block must be at least as long as the reach there, and of even length along x.
  AxisSet wraps = 0;
  // For a sweep that `repeats`: the launch acts as so many launches in a row, and at least one.
  Index repetitions = 1;
};

// A spec's name, or `kind` if it has none. Names are constants of the program, never a user's text,
// so one that is not an identifier is a logic_error.
std::string kernel_name(const std::string& name, const char* kind);

// Throws a logic_error if the formulas have values or keys for another number of members.
void check_members(std::span<const Expr> roots, Index members);

std::set<int> slots_loaded(std::span<const Expr> roots);
std::vector<ReduceOp> ops_of(std::span<const Reduction> reductions);

class Operation {
 public:
  virtual ~Operation() = default;

  // Queues the work, and may return before it is done.
  virtual void run(const Launch& launch) = 0;

  // Waits for the reductions of the last run, and returns them in the order in which they were
  // given, for one member after another.
  virtual std::vector<double> results() { return {}; }

  // One reduction as an array of kResultType in device memory, from which each member of a later
  // operation can load its own with no wait on the host. The view lasts as long as this operation,
  // and shows its latest run. Unlike a scalar, the value is rounded to the reader's precision
  // before any arithmetic on it.
  virtual View result_on_device(std::size_t which) { return result_view(nullptr, 0, which); }

  [[nodiscard]] virtual bool can_wrap() const { return false; }
};

// Sweeps along x and y without reductions, run one after another on the same block and the same
// slots. A few planes at a time go through all the sweeps while they are in cache (cache blocking).
// The bits are those of the separate sweeps.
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

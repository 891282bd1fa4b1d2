// What a node of a formula can be.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "kernels/base/block.hpp"
#include "kernels/formula/point_math.hpp"

namespace quench::formula {

enum class Op : std::uint8_t {
#define QUENCH_LIST_OP(name, arguments, cost, value) k##name,
  QUENCH_FORMULA_OPS(QUENCH_LIST_OP)
#undef QUENCH_LIST_OP

  // Functions of three whole numbers.
  kDraw,    // uniform on (0, 1), fixed by a key
  kLookup,  // an entry of a LookupTable

  kDecode,  // the entry that some of the bits of one whole number pick

  // Leaves that a back end evaluates.
  kConstant,
  kScalar,     // a number given at each run of an operation, such as the time
  kIndex,      // the point's global index along an axis
  kMember,     // the number of the ensemble's member, from 0
  kEdge,       // whether that index has one given value
  kLoad,       // one part of an array's element at or near the point
  kTemporary,  // a field that a stencil works out on its way, at or near the point
  kCarried,    // one part of a value that a sweep carries

  // Leaves that a solver must replace before a back end sees them.
  kCoordinate,
  kParameter,  // a number given at each launch that is the same throughout a time step
  kVariable,
  kWavenumber,  // along an axis, in the symbol of a kFourier
  kWhiteNoise,  // in space and time, fixed by a key

  // Operators, which a solver must also replace. A derivative is a sum over a set of axes.
  kFirstDerivative,   // da/dx
  kSecondDerivative,  // d/dx da/dx
  kDiffusion,         // d/dx (b da/dx)
  kFourier,   // the modes of a times b + i c, where b is even in the wavenumbers and c is odd
  kMean,      // of a, over the box or the part
  kIntegral,  // likewise
};

constexpr bool is_operator(Op op) { return op >= Op::kFirstDerivative; }
constexpr bool is_derivative(Op op) { return is_operator(op) && op <= Op::kDiffusion; }
constexpr bool is_integral(Op op) { return op == Op::kMean || op == Op::kIntegral; }

// Numbers that belong to a formula, the first index fastest. Every rank holds all of them.
struct LookupTable {
  Index3 shape{1, 1, 1};
  std::vector<double> values;
  bool samples_field = false;  // it has an entry for each cell, and probes interpolate between them
  bool is_cellwise = false;    // its lookups are constant within each cell of the grid
  // If this is set, it is 0 or a power of two, and few points read an entry after that many.
  std::optional<Index> frequent_entries{};
  bool is_of_members = false;  // it has an entry for each member; see members.hpp

  // How many of the first entries are worth keeping in fast memory.
  [[nodiscard]] Index cached_entries() const {
    return frequent_entries.value_or(std::ssize(values));
  }
  [[nodiscard]] bool is_partly_cached() const {
    return 0 < cached_entries() && cached_entries() < std::ssize(values);
  }
  [[nodiscard]] double at(double i, double j, double k) const {
    const auto place = [&](int axis, double index) -> Index {
      return point_math::clamped_index(static_cast<unsigned>(shape[axis]), index);
    };
    return values[place(0, i) + shape[0] * (place(1, j) + shape[1] * place(2, k))];
  }
};

// The steps along each axis from a point to a neighbour.
using Offset = std::array<int, kAxes>;

// What a node holds apart from its arguments.
struct Leaf {
  double constant = 0;  // a constant's value, or an edge's index
  // The slot, axis, set of axes, key, first bit, variable or argument's index.
  std::uint64_t id = 0;
  int re_or_im = 0;  // 0 real, 1 imaginary
  Offset offset{};
  std::shared_ptr<const LookupTable> table{};
  // The name and type of a named argument; see kernels/formula/arguments.hpp.
  std::string_view name{};
  ArrayType type{};
  bool is_field = false;

  // Orders leaves, NaNs included.
  [[nodiscard]] auto key() const {
    return std::tuple(std::bit_cast<std::uint64_t>(constant), id, re_or_im, offset, table.get(),
                      name);
  }
};

struct OpInfo {
  std::string_view name;
  int arguments;
  int cost;  // roughly, in multiplications
};

OpInfo info(Op op);

// The value of an operation that has arguments.
double evaluate(Op op, const Leaf& leaf, double a, double b, double c);

}  // namespace quench::formula

// A Tile made of batches, each with as many lines as a SIMD vector has lanes. Transforms, and
// factors that all lines share, work on a batch as it is. For other formulas its lines are unpacked
// to rows.
#include <cstring>
#include <utility>

#include "kernels/cpu/aligned.hpp"
#include "kernels/cpu/lanes.hpp"
#include "kernels/cpu/simd_fft.hpp"
#include "kernels/cpu/tile.hpp"

namespace quench::cpu {
namespace {

enum class Transfer : std::uint8_t { kIn, kOut };  // into a batch, or out of it

// The line that a lane holds. This is the order in which one shuffle leaves two vectors of complex
// numbers.
constexpr int line_in_lane(int lane, int width) { return lane / 2 + lane % 2 * (width / 2); }

// With a and b as the rows of a matrix, transposes its 2 x 2 blocks of `Run` lanes each.
template <int Run, class Vector, std::size_t... Lane>
void interleave(Vector& a, Vector& b, std::index_sequence<Lane...> /*lanes*/) {
  constexpr std::size_t kWidth = sizeof...(Lane);
  const Vector old_a = a;
  a = __builtin_shufflevector(old_a, b, ((Lane & Run) != 0 ? kWidth + Lane - Run : Lane)...);
  b = __builtin_shufflevector(old_a, b, ((Lane & Run) != 0 ? kWidth + Lane : Lane + Run)...);
}

template <int Run = 1, class Vector, std::size_t Width>
void transpose(Vector (&rows)[Width]) {  // NOLINT(modernize-avoid-c-arrays): see Lanes::Vector
  if constexpr (Run < Width) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < Width; ++i) {
      if ((i & Run) == 0)
        interleave<Run>(rows[i], rows[i + Run], std::make_index_sequence<Width>());
    }
    transpose<2 * Run>(rows);
  }
}

template <class Real>
Real* parts_of(std::complex<Real>* elements) {
  return reinterpret_cast<Real*>(elements);
}

template <Transfer Way, class Vector, class Real>
void move_vector(Vector& vector, Real* numbers) {
  // NOLINTNEXTLINE(modernize-use-using): see Lanes::Vector
  typedef Real Parts __attribute__((vector_size(sizeof vector / sizeof(double) * sizeof(Real))));
  Parts parts;
  if constexpr (Way == Transfer::kIn) {
    std::memcpy(&parts, numbers, sizeof parts);
    vector = __builtin_convertvector(parts, Vector);
  } else {
    parts = __builtin_convertvector(vector, Parts);
    std::memcpy(numbers, &parts, sizeof parts);
  }
}

// Moves one position of any number of lines, lane by lane. Lanes without a line get 0.
template <Transfer Way, class Z, class Element>
void move_by_lanes(Z& value, Element* elements, Index stride, Index lines) {
  for (int lane = 0; lane < Z::kWidth; ++lane) {
    const Index line = line_in_lane(lane, Z::kWidth);
    if constexpr (Way == Transfer::kIn) {
      value.re[lane] = line < lines ? std::real(elements[line * stride]) : 0;
      value.im[lane] = line < lines ? std::imag(elements[line * stride]) : 0;
    } else if (line < lines) {
      assign(elements[line * stride], Complex(value.re[lane], value.im[lane]));
    }
  }
}

// Moves one position of a whole batch of complex lines that are neighbours in memory.
template <Transfer Way, class Z, class Element>
void move_neighbours(Z& value, Element* elements) {
  constexpr auto kLanes = std::make_index_sequence<Z::kWidth>();
  Z parts = value;
  if constexpr (Way == Transfer::kOut) interleave<1>(parts.re, parts.im, kLanes);
  move_vector<Way>(parts.re, parts_of(elements));
  move_vector<Way>(parts.im, parts_of(elements) + Z::kWidth);
  if constexpr (Way == Transfer::kIn) {
    interleave<1>(parts.re, parts.im, kLanes);
    value = parts;
  }
}

// Transposes a square: `Width` vectors of a batch, and `Width` consecutive numbers of each of its
// lines.
template <Transfer Way, int Width, class VectorAt, class Real>
void move_square(VectorAt vector_at, Real* numbers, Index stride) {
  typename Lanes<Width>::Vector
      square[Width];  // NOLINT(modernize-avoid-c-arrays): see Lanes::Vector
#pragma GCC unroll 8
  for (int i = 0; i < Width; ++i) {
    if constexpr (Way == Transfer::kOut) {
      square[i] = *vector_at(i);
    } else {
      move_vector<Way>(square[i], numbers + line_in_lane(i, Width) * stride);
    }
  }
  transpose(square);
#pragma GCC unroll 8
  for (int i = 0; i < Width; ++i) {
    if constexpr (Way == Transfer::kIn) {
      *vector_at(i) = square[i];
    } else {
      move_vector<Way>(square[i], numbers + line_in_lane(i, Width) * stride);
    }
  }
}

// Moves a batch to or from PartRows, which have room for whole squares even past their length.
template <Transfer Way, class Z>
void move_parts(Z* batch, const int* slots, PartRows rows) {
  const Index stride = rows.row(1, 0) - rows.row(0, 0);
  for (Index p = 0; p < rows.length; p += Z::kWidth) {
    Z unused{};
    const auto value = [&](int i) { return p + i < rows.length ? &batch[slots[p + i]] : &unused; };
    move_square<Way, Z::kWidth>([&](int i) { return &value(i)->re; }, rows.row(0, 0) + p, stride);
    move_square<Way, Z::kWidth>([&](int i) { return &value(i)->im; }, rows.row(0, 1) + p, stride);
  }
}

struct BatchLayout {
  Index length;
  Index pitch;  // slots from one batch to the next
  const int* slots;
};

template <Transfer Way, class Z, class Element>
void move_contiguous_lines(Z* values, BatchLayout layout, Element* array, ArrayLines lines) {
  constexpr int kPositions = Z::kWidth / 2;
  for (Index line = 0; line < lines.count; line += Z::kWidth, values += layout.pitch) {
    Element* const first = array + line * lines.across;
    const Index left = lines.count - line;
    Index p = 0;
    if constexpr (!std::is_floating_point_v<Element>) {
      for (; left >= Z::kWidth && p + kPositions <= layout.length; p += kPositions) {
        const auto part = [&](int i) {
          Z& value = values[layout.slots[p + i / 2]];
          return i % 2 == 0 ? &value.re : &value.im;
        };
        move_square<Way, Z::kWidth>(part, parts_of(first + p), 2 * lines.across);
      }
    }
    for (; p < layout.length; ++p)
      move_by_lanes<Way>(values[layout.slots[p]], first + p, lines.across, left);
  }
}

template <Transfer Way, class Z, class Element>
void move_neighbouring_lines(Z* values, BatchLayout layout, Element* array, ArrayLines lines) {
  for (Index p = 0; p < layout.length; ++p) {
    Element* const row = array + p * lines.along;
    lines.prefetch_beyond(row, layout.length - p);
    Z* value = values + layout.slots[p];
    Index line = 0;
    if constexpr (!std::is_floating_point_v<Element>) {
      for (; line + Z::kWidth <= lines.count; line += Z::kWidth, value += layout.pitch)
        move_neighbours<Way>(*value, row + line);
    }
    for (; line < lines.count; line += Z::kWidth, value += layout.pitch)
      move_by_lanes<Way>(*value, row + line, 1, lines.count - line);
  }
}

class SimdTile final : public Tile {
 public:
  SimdTile(const SimdFft& transform, Index most_lines)
      : transform_(transform),
        lanes_(transform.lanes()),
        pitch_(transform.length() | 1),
        values_(make_zeros<Complex>(ceil_div(most_lines, lanes_) * lanes_ * pitch_)) {}

  void load(const ArrayLines& lines, Space space) override {
    move<Transfer::kIn>(batch_of(0), lines, space);
  }
  void store(const ArrayLines& lines, Space space) override {
    move<Transfer::kOut>(batch_of(0), lines, space);
  }

  void activate(Index first, Index /*count*/) override { active_ = batch_of(first); }
  void deactivate() override {}

  void transform(Direction direction) override { transform_.run(direction, active_); }

  void clear_modes(Index first) override {
    on_lanes(lanes_, active_, [&, slots = transform_.slots(Space::kModes)](auto* values) {
      for (Index i = first; i < transform_.length(); ++i)
        values[slots[i]].re = values[slots[i]].im = decltype(values->re){};
    });
  }

  void multiply(Space space, Index position, const double* re, const double* im, Index n) override {
    on_lanes(lanes_, active_, [=, slots = transform_.slots(space) + position](auto* values) {
      for (Index i = 0; i < n; ++i) values[slots[i]] = values[slots[i]] * Complex(re[i], im[i]);
    });
  }

  void unpack(Space space, Index position, const PartRows& rows) override {
    on_lanes(lanes_, active_, [=, slots = transform_.slots(space) + position](auto* batch) {
      move_parts<Transfer::kOut>(batch, slots, rows);
    });
  }
  void pack(Space space, Index position, const PartRows& rows) override {
    on_lanes(lanes_, active_, [=, slots = transform_.slots(space) + position](auto* batch) {
      move_parts<Transfer::kIn>(batch, slots, rows);
    });
  }

 private:
  [[nodiscard]] std::byte* batch_of(Index first_line) const {
    return reinterpret_cast<std::byte*>(values_.get() + first_line * pitch_);
  }

  template <Transfer Way>
  void move(std::byte* first_batch, const ArrayLines& lines, Space space) const {
    const BatchLayout layout{lines.length, pitch_, transform_.slots(space)};
    lines.with_elements([&](auto* array) {
      on_lanes(lanes_, first_batch, [&](auto* values) {
        if (lines.along == 1) {
          move_contiguous_lines<Way>(values, layout, array, lines);
        } else {
          move_neighbouring_lines<Way>(values, layout, array, lines);
        }
      });
    });
  }

  const SimdFft& transform_;
  int lanes_;
  Index pitch_;  // odd, so that successive batches fall into different cache sets
  AlignedArray<Complex> values_;
  std::byte* active_ = nullptr;
};

}  // namespace

Tiling simd_tiling(Index length, Basis basis, int lanes) {
  return {lanes, [transform = SimdFft(length, basis, lanes)](Index most_lines) {
            return std::make_unique<SimdTile>(transform, most_lines);
          }};
}

}  // namespace quench::cpu

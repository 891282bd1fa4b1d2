// A stencil with temporaries in registers: q_i(p) = f_i(arrays and q_j for j < i, near p). Across
// the rows, only the nearest neighbours may be read.
//
// A block marches a tile, 64 points wide, along the slowest axis. A thread owns a patch of two
// columns by Shape::kRows rows, and warps are stacked along the row axis. Each array and temporary
// is a queue of the latest planes in registers, and runs as many planes behind the march as it
// needs neighbours.
//
// Neighbours along x come by shuffle. Those in another warp's rows come through shared memory,
// padded by a spare warp on each side and double-buffered, so a plane costs one barrier. The
// arrays' planes are prefetched into shared memory too, Shape::kAhead planes before their use.
//
// Each step to a neighbour invalidates one more layer at the tile's border, except at a wall. So
// tiles overlap, and store only their cores. In an ensemble, blockIdx.z counts the members.
#pragma once

#include "kernels/cuda/device/async_copy.cuh"
#include "kernels/cuda/device/point.cuh"
#include "kernels/cuda/device/reductions.cuh"
#include "kernels/cuda/device/register_patch.cuh"

namespace quench::device {

// The type of a row's offset in its plane. In a march along y the rows lie along z and span the
// whole array, so the offset needs 64 bits.
template <int MarchAxis>
struct RowOffset {
  using Type = long long;
};
template <>
struct RowOffset<2> {
  using Type = int;
};

template <class Real, class Shape>
class RegisterStencil {
 public:
  static constexpr int kRows = Shape::kRows;
  static constexpr int kMarch = Shape::kMarchAxis;
  static constexpr int kAcross = 3 - kMarch;  // the axis of the rows
  static constexpr int kHeight = kRows * Shape::kWarps;
  using Values = Patch<Real, kRows>;
  using Offset = typename RowOffset<kMarch>::Type;

  // `layout` gives the strides of the fields. Any array that varies along every axis of the grid
  // will do.
  __device__ __forceinline__ RegisterStencil(const LaunchHeader& header,
                                             const ArrayArgument& layout, void* shared)
      : header_(header),
        layout_(layout),
        shared_(static_cast<Pair<Real>*>(shared)),
        begin_(static_cast<int>(blockIdx.y) * header.planes),
        end_(min_of(begin_ + header.planes, header.count[kMarch])) {
    constexpr int kCoreWidth = 2 * kWarp - 2 * Shape::kOverlapColumns;
    const int columns = header.columns;
    // The last row of tiles goes first: it may meet an edge, and slow blocks should not come last.
    const int tile = static_cast<int>((blockIdx.x + gridDim.x - columns) % gridDim.x);
    const int lane = static_cast<int>(threadIdx.x) % kWarp;
    const int first_row = static_cast<int>(threadIdx.x) / kWarp * kRows;
    left_ = tile % columns * kCoreWidth - header.overlap[0];
    bottom_ = tile / columns * (kHeight - 2 * Shape::kOverlapRows) - header.overlap[kAcross];
    x_ = left_ + 2 * lane;
    y_ = bottom_ + first_row;
    // A tile stores only its core, except that the outermost tiles store out to the end of the
    // block.
    const bool in_core =
        (2 * lane >= Shape::kOverlapColumns || tile % columns == 0) &&
        (2 * lane < 2 * kWarp - Shape::kOverlapColumns || (tile + 1) % columns == 0);
    const unsigned owned = in_core ? owns_column(x_) + 2U * owns_column(x_ + 1) : 0;
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      offsets_[r] =
          readable_x() + readable(kAcross, y_ + r) * static_cast<Offset>(layout.stride[kAcross]);
      const int row = first_row + r;
      if ((row >= Shape::kOverlapRows || tile < columns) &&
          (row < kHeight - Shape::kOverlapRows || blockIdx.x < static_cast<unsigned>(columns)) &&
          y_ + r >= 0 && y_ + r < header.count[kAcross]) {
        stored_ |= (owned == 3 ? kBoth : owned) << 3U * r;
      }
    }
  }

  // Tells the block of an Expr::edge() in the formulas. The march's axis may have one at each end.
  __device__ __forceinline__ void note_edge(int axis, int index) {
    const int local = index - header_.first[axis];
    if (axis == kMarch) {
      if (local <= begin_) clear_from_ = local + Shape::kReach + 1;
      if (local > begin_) clear_until_ = min_of(clear_until_, local);
    } else if (axis == kAcross ? local >= bottom_ && local < bottom_ + kHeight
                               : local >= left_ && local < left_ + 2 * kWarp) {
      edges_ |= 1U << axis;
      if (axis == 0 && ((header_.first[0] + left_) & 1) != 0) clear_until_ = -Shape::kReach;
    }
  }

  // Copies the first entries of a lookup table into shared memory. Global loads return in order, so
  // an entry in global memory would wait for the plane that is being fetched.
  __device__ __forceinline__ void cache_table(const double* table, int before, int entries) const {
#pragma unroll 1
    for (int i = static_cast<int>(threadIdx.x); i < entries; i += kThreads) {
      tables()[before + i] = table[i];
    }
    __syncthreads();
  }

  // Runs the march. fetch(z) starts to load what advance(edges, z) will take. Most planes of most
  // tiles meet no edge, or none along some axes, and run code that is specialised for that. The
  // specialised loop is unrolled over several planes, so that the queues shift without moves.
  template <class Fetch, class Advance>
  __device__ __forceinline__ void march(Fetch fetch, Advance advance) {
    int z = begin_ - (begin_ == 0 ? header_.overlap[kMarch] : Shape::kReach);
    const int end = end_ + Shape::kReach;
    const int clear_end = min_of(clear_until_, end);
    const auto request = [&](int plane) {
      fetch(plane);
      commit_copies();
      fetch_buffer_ =
          fetch_buffer_ == Shape::kAhead * kFetchBuffer ? 0 : fetch_buffer_ + kFetchBuffer;
    };
    const auto step = [&](auto edges, int plane) {
      request(plane + Shape::kAhead);
      wait_for_older_batches<Shape::kAhead>();
      advance(edges, plane);
      half_ = kHalf - half_;
      if constexpr (Shape::kShared > 0) __syncthreads();
    };
    const auto run = [&](auto edges) {
      constexpr int kPlanes = decltype(edges)::kValue <= 1 ? Shape::kUnrolled : 1;
#pragma unroll 1
      do {
#pragma unroll
        for (int i = 0; i < kPlanes; ++i) step(edges, z++);
      } while (z + kPlanes <= clear_end);
    };
#pragma unroll 1
    for (int i = 0; i < Shape::kAhead; ++i) request(z + i);
#pragma unroll 1
    while (z < end) {
      if (z < clear_from_ || z + Shape::kUnrolled > clear_end) {
        step(Constant<7>{}, z++);
      } else if (edges_ == 0) {
        run(Constant<0>{});
      } else if (edges_ == 1) {
        run(Constant<1>{});
      } else {
        run(Constant<(1U | 1U << kAcross)>{});
      }
    }
    wait_for_copies();
  }

  // Starts to load plane z of a real array, the `Number`-th that is read. Points outside the
  // readable box get the values of points inside it.
  template <int Number, unsigned Axes, class Element>
  __device__ __forceinline__ void fetch(const ArrayArgument& array, int z) const {
    const auto* plane = static_cast<const Element*>(array.data);
    if constexpr ((Axes >> kMarch & 1U) != 0) plane += readable(kMarch, z) * array.stride[kMarch];
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const Element* row = plane + offsets_[r];
      if constexpr ((Shape::kAxes & ~Axes) != 0) {
        row = plane + ((Axes & 1U) != 0 ? readable_x() : 0);
        if constexpr ((Axes >> kAcross & 1U) != 0) {
          row += readable(kAcross, y_ + r) * array.stride[kAcross];
        }
      }
      Pair<Element>& to = fetched<Element>(Number, r);
      if constexpr ((Axes & 1U) != 0) {
        start_copy(&to, reinterpret_cast<const Pair<Element>*>(row));
      } else {
        for (Element& column : to.column) start_copy(&column, row);
      }
    }
  }

  // Starts to load plane z of a complex array, which takes two numbers, one for each column.
  template <int Number, class Element>
  __device__ __forceinline__ void fetch_complex(const ArrayArgument& array, int z) const {
    const auto* const plane =
        static_cast<const Pair<Element>*>(array.data) + readable(kMarch, z) * array.stride[kMarch];
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      start_copy(&fetched<Element>(Number, r), plane + offsets_[r]);
      start_copy(&fetched<Element>(Number + 1, r), plane + offsets_[r] + 1);
    }
  }

  template <int Number, class Element>
  __device__ __forceinline__ void take(Patch<Element, kRows>& re, Patch<Element, kRows>& im) const {
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const Pair<Element> left = fetched<Element>(Number, r);
      const Pair<Element> right = fetched<Element>(Number + 1, r);
      re.row[r] = {{left.column[0], right.column[0]}};
      im.row[r] = {{left.column[1], right.column[1]}};
    }
  }

  template <int Number, class Element>
  __device__ __forceinline__ void take(Patch<Element, kRows>& into) const {
#pragma unroll
    for (int r = 0; r < kRows; ++r) into.row[r] = fetched<Element>(Number, r);
  }

  // A warp that needs an entry of a table which is not cached reads them all from global memory.
  // That is rare, and a choice at each entry would take half as many instructions again.
  template <int Edges, class Formula>
  __device__ __forceinline__ void compute(Constant<Edges> edges, Values& into, int z,
                                          Formula formula) const {
    unsigned misses = 0;
    if constexpr (Shape::kMayMiss) {
      evaluate<Entries::kDryRun>(edges, into, z, formula, misses);
      if (__any_sync(~0U, misses != 0)) {
        evaluate<Entries::kGlobal>(edges, into, z, formula, misses);
        return;
      }
    }
    evaluate<Entries::kShared>(edges, into, z, formula, misses);
  }

  template <Entries From, int Edges, class Formula>
  __device__ __forceinline__ void evaluate(Constant<Edges> /*edges*/, Values& into, int z,
                                           Formula formula, unsigned& misses) const {
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
#pragma unroll
      for (int c = 0; c < 2; ++c) {
        const int y = header_.first[kAcross] + y_ + r;
        const int plane = header_.first[kMarch] + z;
        into.row[r].column[c] = formula(TilePoint<Real, Edges, From>{
            {header_.first[0] + x_ + c, kMarch == 1 ? plane : y, kMarch == 1 ? y : plane},
            r,
            c,
            tables(),
            &misses});
      }
    }
  }

  // The value at (Dx, Dy) from `at` within the plane. `Slot` is where share() put this plane.
  template <int Dx, int Dy, int Slot, class Element, class At>
  [[nodiscard]] __device__ __forceinline__ Element read(const Patch<Element, kRows>& plane,
                                                        At at) const {
    const int row = at.row + Dy;
    const int column = at.column + Dx;
    const Element for_others = plane.row[at.row].column[column & 1];
    // The compiler could not drop a dry run's shuffles, on which no entry's place depends.
    if (At::kIsDryRun && Dx != 0) return for_others;
    if (column < 0) return __shfl_up_sync(~0U, for_others, (1 - column) / 2);
    if (column > 1) return __shfl_down_sync(~0U, for_others, column / 2);
    if (row >= 0 && row < kRows) return plane.row[row].column[column];
    const Pair<Element> theirs = border<Element>(kHalf - half_, 2 * Slot + (Dy < 0), Dy);
    return theirs.column[column];
  }

  // Passes the patch's outer rows to the neighbouring warps, which read them at the next plane of
  // the march.
  template <int Slot, class Element>
  __device__ __forceinline__ void share(const Patch<Element, kRows>& plane) const {
    border<Element>(half_, 2 * Slot, 0) = plane.row[0];
    border<Element>(half_, 2 * Slot + 1, 0) = plane.row[kRows - 1];
  }

  template <class Element>
  __device__ __forceinline__ void store(const Values& values, const ArrayArgument& array,
                                        int z) const {
    const unsigned stored = z >= begin_ && z < end_ ? stored_ : 0;
    Element* const plane = static_cast<Element*>(array.data) + z * layout_.stride[kMarch];
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      store_if((stored >> 3U * r & kBoth) != 0,
               reinterpret_cast<Pair<Element>*>(plane + offsets_[r]),
               {{Element(values.row[r].column[0]), Element(values.row[r].column[1])}});
    }
    if ((stored & kLoneColumns) == 0) return;
#pragma unroll
    for (int i = 0; i < 2 * kRows; ++i) {
      if ((stored >> (3U * (i / 2) + i % 2) & 1U) != 0)
        plane[offsets_[i / 2] + i % 2] = Element(values.row[i / 2].column[i % 2]);
    }
  }

  template <class Element>
  __device__ __forceinline__ void store(const Values& re, const Values& im,
                                        const ArrayArgument& array, int z) const {
    const unsigned stored = z >= begin_ && z < end_ ? stored_ : 0;
    auto* const plane = static_cast<Pair<Element>*>(array.data) + z * layout_.stride[kMarch];
#pragma unroll
    for (int i = 0; i < 2 * kRows; ++i) {
      store_if((stored >> 3U * (i / 2) & (kBoth | 1U << i % 2)) != 0,
               plane + offsets_[i / 2] + i % 2,
               {{Element(re.row[i / 2].column[i % 2]), Element(im.row[i / 2].column[i % 2])}});
    }
  }

 private:
  // stored_ has three bits for each row: its first column alone, its second alone, and both.
  static constexpr unsigned kBoth = 4;
  static constexpr unsigned kLoneColumns = 03333333333;

  // Shared memory is counted in pairs, and holds in this order: two halves of borders, each with a
  // side for the lower and for the upper rows of each shared plane; a fetch buffer for each plane
  // that is on its way or in use; and the lookup tables.
  static constexpr int kSide = (Shape::kWarps + 2) * kWarp;
  static constexpr int kThreads = Shape::kWarps * kWarp;
  static constexpr int kHalf = 2 * Shape::kShared * kSide;
  static constexpr int kFetchBuffer = Shape::kArrays * kRows * kThreads;

  // Where a row of an array's patch lies in the current fetch buffer.
  template <class Element>
  [[nodiscard]] __device__ __forceinline__ Pair<Element>& fetched(int array, int row) const {
    return reinterpret_cast<Pair<Element>*>(shared_ + 2 * kHalf + fetch_buffer_ +
                                            (array * kRows + row) * kThreads)[threadIdx.x];
  }

  [[nodiscard]] __device__ __forceinline__ double* tables() const {
    return reinterpret_cast<double*>(shared_ + 2 * kHalf + (Shape::kAhead + 1) * kFetchBuffer);
  }

  // This lane's pair in one of the sides, from a warp that is `warps` further on.
  template <class Element>
  [[nodiscard]] __device__ __forceinline__ Pair<Element>& border(int half, int side,
                                                                 int warps) const {
    auto* const pairs = reinterpret_cast<Pair<Element>*>(shared_ + half + side * kSide);
    return pairs[static_cast<int>(threadIdx.x) + (warps + 1) * kWarp];
  }

  __device__ __forceinline__ static int min_of(int a, int b) { return a < b ? a : b; }

  [[nodiscard]] __device__ __forceinline__ int readable(int axis, int local, int width = 1) const {
    const int first = header_.readable_first[axis];
    local = wrapped(header_, axis, local);
    return local < first ? first : min_of(local, first + header_.readable_count[axis] - width);
  }
  [[nodiscard]] __device__ __forceinline__ int readable_x() const { return readable(0, x_, 2); }
  [[nodiscard]] __device__ __forceinline__ unsigned owns_column(int x) const {
    return x >= 0 && x < header_.count[0] ? 1 : 0;
  }

  const LaunchHeader& header_;
  const ArrayArgument& layout_;
  Pair<Real>* shared_;
  int begin_, end_;        // the planes that this block stores
  int left_, bottom_;      // the tile's first point
  int x_, y_;              // the patch's first point
  Offset offsets_[kRows];  // where the patch's rows lie in a plane of `layout`
  unsigned stored_ = 0;    // the points of the patch that this thread stores
  int half_ = 0;           // the half that this plane's borders go to
  int fetch_buffer_ = 0;   // the buffer that is next to be filled or emptied
  unsigned edges_ = 0;     // the axes of the plane along which the tile meets an edge
  // From clear_from_ to clear_until_, the march meets no edge along its own axis.
  int clear_from_ = -Shape::kReach;
  int clear_until_ = 1 << 30;
};

}  // namespace quench::device

// A stencil with interims: q_i(p) = f_i(arrays and q_j for j < i, near p). Across the rows, only
// the nearest neighbours may be read.
//
// A block marches a tile, 64 points wide, along the slowest axis. A thread owns two columns of
// Shape::kRows rows, and warps are stacked along the row axis. Each array and interim is a queue of
// recent planes in registers, and runs as many planes behind the march as it needs neighbours.
// Those along x come by shuffle, and those in another warp's rows through shared memory, padded by
// a spare warp on each side. The arrays' next planes arrive there too, while this one is worked on.
// It has two halves that take turns, so a plane costs one barrier. Each step to a neighbour spoils
// one more ring of the tile, so tiles overlap and store only their cores.
#pragma once

#include "kernels/cuda/device/copies.cuh"
#include "kernels/cuda/device/point.cuh"
#include "kernels/cuda/device/totals.cuh"

namespace quench::device {

template <class Element>
struct alignas(2 * sizeof(Element)) Pair {
  Element column[2];
};

// A thread's share of one plane.
template <class Element, int Rows>
struct Patch {
  Pair<Element> row[Rows];
};

// age[0] is the plane that has just been loaded or worked out.
template <class Element, int Rows, int Ages>
struct Queue {
  Patch<Element, Rows> age[Ages] = {};

  __device__ __forceinline__ void grow_older() {
#pragma unroll
    for (int a = Ages - 1; a > 0; --a) age[a] = age[a - 1];
  }
};

template <unsigned Set>
struct AxesTag {
  static constexpr unsigned kSet = Set;
};

// A point of a thread's patch. Along the axes outside `Edges`, it is known to lie on no edge.
template <class Real, unsigned Edges>
struct TilePoint {
  int global[3];
  int row;
  int column;
  const double* tables;

  __device__ __forceinline__ Real index(const LaunchHeader& /*header*/, int axis) const {
    return Real(global[axis]);
  }

  [[nodiscard]] __device__ __forceinline__ double entry(const double* /*table*/, int before,
                                                        unsigned place) const {
    return tables[before + place];
  }

  [[nodiscard]] __device__ __forceinline__ bool on_edge(const LaunchHeader& /*header*/, int axis,
                                                        int index) const {
    return (Edges >> axis & 1U) != 0 && global[axis] == index;
  }
};

template <class Real, class Shape>
class Tile {
 public:
  static constexpr int kRows = Shape::kRows;
  static constexpr int kMarch = Shape::kMarchAxis;
  static constexpr int kAcross = 3 - kMarch;  // the axis of the rows
  static constexpr int kHeight = kRows * Shape::kWarps;
  using Values = Patch<Real, kRows>;

  // `layout` is an array that varies along every axis of the grid.
  __device__ __forceinline__ Tile(const LaunchHeader& header, const ArrayArgument& layout,
                                  void* shared)
      : header_(header),
        layout_(layout),
        shared_(static_cast<Pair<Real>*>(shared)),
        begin_(static_cast<int>(blockIdx.y) * header.planes),
        end_(lesser(begin_ + header.planes, header.count[kMarch])) {
    constexpr int kCoreWidth = 2 * kWarp - 2 * Shape::kRimColumns;
    const int odd = header.readable_first[0] & 1;
    const int columns = (header.count[0] + odd + kCoreWidth - 1) / kCoreWidth;
    // The last row of tiles goes first: it may meet an edge, and slow blocks should not come last.
    const int tile = static_cast<int>((blockIdx.x + gridDim.x - columns) % gridDim.x);
    const int lane = static_cast<int>(threadIdx.x) % kWarp;
    const int first_row = static_cast<int>(threadIdx.x) / kWarp * kRows;
    left_ = tile % columns * kCoreWidth - Shape::kRimColumns - odd;
    bottom_ = tile / columns * (kHeight - 2 * Shape::kRimRows) - Shape::kRimRows;
    x_ = left_ + 2 * lane;
    y_ = bottom_ + first_row;
    const bool in_core =
        2 * lane >= Shape::kRimColumns && 2 * lane < 2 * kWarp - Shape::kRimColumns;
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      offsets_[r] =
          readable_x() + readable(kAcross, y_ + r) * static_cast<int>(layout.stride[kAcross]);
      const int row = first_row + r;
      if (in_core && row >= Shape::kRimRows && row < kHeight - Shape::kRimRows &&
          y_ + r < header.count[kAcross]) {
        stored_ |= (owns_column(x_) + 2U * owns_column(x_ + 1)) << 2U * r;
      }
    }
  }

  // Tells the block of an edge in the formulas. The march may have one at each end.
  __device__ __forceinline__ void note_edge(int axis, int index) {
    const int local = index - header_.first[axis];
    if (axis == kMarch) {
      if (local <= begin_) clear_from_ = local + Shape::kReach + 1;
      if (local > begin_) clear_until_ = lesser(clear_until_, local);
    } else if (axis == kAcross ? local >= bottom_ && local < bottom_ + kHeight
                               : local >= left_ && local < left_ + 2 * kWarp) {
      edges_ |= 1U << axis;
    }
  }

  // Copies a table into shared memory. Global loads return in order, so from there each entry would
  // wait for the plane that is being fetched.
  __device__ __forceinline__ void keep_table(const double* table, int before, int entries) const {
    for (int i = static_cast<int>(threadIdx.x); i < entries; i += kThreads) {
      tables()[before + i] = table[i];
    }
    __syncthreads();
  }

  // fetch(z) starts to bring what advance(edges, z) will take. Most planes of most tiles meet no
  // edge, or only one along x, and run code that knows it, two planes at a time.
  template <class Fetch, class Advance>
  __device__ __forceinline__ void march(Fetch fetch, Advance advance) {
    int z = begin_ - Shape::kReach;
    const int end = end_ + Shape::kReach;
    const int clear_end = lesser(clear_until_, end);
    const auto step = [&](auto edges, int half, int plane) {
      finish_copies();
      half_ = half;
      fetch(plane + 1);
      advance(edges, plane);
      if constexpr (Shape::kShared > 0) __syncthreads();
    };
    const auto run = [&](auto edges, int plane) {
#pragma unroll 1
      do {
        step(edges, 0, plane++);
        step(edges, 1, plane++);
      } while (plane + 2 <= clear_end);
      return plane;
    };
    half_ = 1;
    fetch(z);
#pragma unroll 1
    while (z < end) {
      if (half_ == 0 || z < clear_from_ || z + 2 > clear_end) {
        step(AxesTag<7>{}, 1 - half_, z++);
      } else if (edges_ == 0) {
        z = run(AxesTag<0>{}, z);
      } else if (edges_ == 1) {
        z = run(AxesTag<1>{}, z);
      } else {
        z = run(AxesTag<(1U | 1U << kAcross)>{}, z);
      }
    }
    finish_copies();
  }

  // `Number` counts the arrays that are read. Points outside the readable box get the values of
  // points inside it.
  template <int Number, unsigned Axes, class Element>
  __device__ __forceinline__ void fetch(const ArrayArgument& array, int z) const {
    const auto* plane = static_cast<const Element*>(array.data);
    if constexpr ((Axes >> kMarch & 1U) != 0) plane += readable(kMarch, z) * array.stride[kMarch];
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const Element* row = plane + offsets_[r];
      if constexpr ((Axes & Shape::kAxes) != Shape::kAxes) {
        row = plane + ((Axes & 1U) != 0 ? readable_x() : 0);
        if constexpr ((Axes >> kAcross & 1U) != 0) {
          row += readable(kAcross, y_ + r) * array.stride[kAcross];
        }
      }
      Pair<Element>& to = arrival<Element>(1 - half_, Number, r);
      if constexpr ((Axes & 1U) != 0) {
        start_copy(&to, reinterpret_cast<const Pair<Element>*>(row));
      } else {
        for (Element& column : to.column) start_copy(&column, row);
      }
    }
  }

  // A complex array counts as two, one for each column.
  template <int Number, class Element>
  __device__ __forceinline__ void fetch_complex(const ArrayArgument& array, int z) const {
    const auto* const plane =
        static_cast<const Pair<Element>*>(array.data) + readable(kMarch, z) * array.stride[kMarch];
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      start_copy(&arrival<Element>(1 - half_, Number, r), plane + offsets_[r]);
      start_copy(&arrival<Element>(1 - half_, Number + 1, r), plane + offsets_[r] + 1);
    }
  }

  template <int Number, class Element>
  __device__ __forceinline__ void take(Patch<Element, kRows>& re, Patch<Element, kRows>& im) const {
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      const Pair<Element> left = arrival<Element>(half_, Number, r);
      const Pair<Element> right = arrival<Element>(half_, Number + 1, r);
      re.row[r] = {{left.column[0], right.column[0]}};
      im.row[r] = {{left.column[1], right.column[1]}};
    }
  }

  template <int Number, class Element>
  __device__ __forceinline__ void take(Patch<Element, kRows>& into) const {
#pragma unroll
    for (int r = 0; r < kRows; ++r) into.row[r] = arrival<Element>(half_, Number, r);
  }

  template <unsigned Edges, class Formula>
  __device__ __forceinline__ void compute(AxesTag<Edges> /*edges*/, Values& into, int z,
                                          Formula formula) const {
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
#pragma unroll
      for (int c = 0; c < 2; ++c) {
        const int y = header_.first[kAcross] + y_ + r;
        const int plane = header_.first[kMarch] + z;
        into.row[r].column[c] = formula(TilePoint<Real, Edges>{
            {header_.first[0] + x_ + c, kMarch == 1 ? plane : y, kMarch == 1 ? y : plane},
            r,
            c,
            tables()});
      }
    }
  }

  // The value near `at` within the plane. `Slot` is where share() put this plane.
  template <int Dx, int Dy, int Slot, class Element, class At>
  [[nodiscard]] __device__ __forceinline__ Element read(const Patch<Element, kRows>& plane,
                                                        At at) const {
    const int row = at.row + Dy;
    const int column = at.column + Dx;
    const Element for_others = plane.row[at.row].column[column & 1];
    if (column < 0) return __shfl_up_sync(~0U, for_others, (1 - column) / 2);
    if (column > 1) return __shfl_down_sync(~0U, for_others, column / 2);
    if (row >= 0 && row < kRows) return plane.row[row].column[column];
    const Pair<Element> theirs = border<Element>(1 - half_, 2 * Slot + (Dy < 0), Dy);
    return theirs.column[column];
  }

  // Offers the patch's outer rows to the next warps, for the next plane of the march.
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
      const Pair<Element> pair{
          {Element(values.row[r].column[0]), Element(values.row[r].column[1])}};
      Element* const place = plane + offsets_[r];
      const unsigned columns = stored >> 2U * r & 3U;
      if (columns == 3) *reinterpret_cast<Pair<Element>*>(place) = pair;
      if (columns == 1) place[0] = pair.column[0];
      if (columns == 2) place[1] = pair.column[1];
    }
  }

  template <class Element>
  __device__ __forceinline__ void store(const Values& re, const Values& im,
                                        const ArrayArgument& array, int z) const {
    const unsigned stored = z >= begin_ && z < end_ ? stored_ : 0;
    auto* const plane = static_cast<Pair<Element>*>(array.data) + z * layout_.stride[kMarch];
#pragma unroll
    for (int i = 0; i < 2 * kRows; ++i) {
      if ((stored >> i & 1U) == 0) continue;
      plane[offsets_[i / 2] + i % 2] = {
          {Element(re.row[i / 2].column[i % 2]), Element(im.row[i / 2].column[i % 2])}};
    }
  }

 private:
  // In pairs: the lower or the upper rows of all warps; one row of each; and all of one half.
  static constexpr int kSide = (Shape::kWarps + 2) * kWarp;
  static constexpr int kThreads = Shape::kWarps * kWarp;
  static constexpr int kBorders = 2 * Shape::kShared * kSide;
  static constexpr int kHalf = kBorders + Shape::kArrays * kRows * kThreads;

  // Where a row of an array's patch lands.
  template <class Element>
  [[nodiscard]] __device__ __forceinline__ Pair<Element>& arrival(int half, int array,
                                                                  int row) const {
    return reinterpret_cast<Pair<Element>*>(shared_ + half * kHalf + kBorders +
                                            (array * kRows + row) * kThreads)[threadIdx.x];
  }

  [[nodiscard]] __device__ __forceinline__ double* tables() const {
    return reinterpret_cast<double*>(shared_ + 2 * kHalf);
  }

  // This lane's pair in one of the sides, from a warp that is `warps` further on.
  template <class Element>
  [[nodiscard]] __device__ __forceinline__ Pair<Element>& border(int half, int side,
                                                                 int warps) const {
    auto* const pairs = reinterpret_cast<Pair<Element>*>(shared_ + half * kHalf + side * kSide);
    return pairs[static_cast<int>(threadIdx.x) + (warps + 1) * kWarp];
  }

  __device__ __forceinline__ static int lesser(int a, int b) { return a < b ? a : b; }

  [[nodiscard]] __device__ __forceinline__ int readable(int axis, int local, int width = 1) const {
    const int first = header_.readable_first[axis];
    local = wrapped(header_, axis, local);
    return local < first ? first : lesser(local, first + header_.readable_count[axis] - width);
  }
  [[nodiscard]] __device__ __forceinline__ int readable_x() const { return readable(0, x_, 2); }
  [[nodiscard]] __device__ __forceinline__ unsigned owns_column(int x) const {
    return x >= 0 && x < header_.count[0] ? 1 : 0;
  }

  const LaunchHeader& header_;
  const ArrayArgument& layout_;
  Pair<Real>* shared_;
  int begin_, end_;                  // the planes that this block stores
  int left_, bottom_;                // the tile's first point
  int x_, y_;                        // the patch's
  int offsets_[kRows];               // of its rows in a plane of `layout`
  unsigned stored_ = 0;              // a bit for each of its points
  int half_ = 0;                     // of shared memory, for this plane
  unsigned edges_ = 0;               // the axes of the plane along which the tile meets one
  int clear_from_ = -Shape::kReach;  // between these, the march meets none along its own axis
  int clear_until_ = 1 << 30;
};

}  // namespace quench::device

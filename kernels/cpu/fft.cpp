// The Fft operation by FFTW, one axis at a time. A task is a fixed group of lines, because FFTW's
// own threads would change the bits with their number.
#include "kernels/cpu/fftw_plan.hpp"
#include "kernels/cpu/operations.hpp"
#include "kernels/cpu/tasks.hpp"

namespace quench::cpu {
namespace {

constexpr Index kLinesPerTask = 16;

// The transforms along the middle index of an array [outer][length][inner].
template <class Real>
class AxisFft {
 public:
  AxisFft(Index inner, Index length, Index outer)
      : all_(inner == 1 ? LineLayout{length, 1, outer, length}
                        : LineLayout{length, inner, inner, 1}),
        slabs_(inner == 1 ? 1 : outer) {
    for (const Index lines : {kLinesPerTask, (all_.lines - 1) % kLinesPerTask + 1}) {
      for (const Direction direction : {Direction::kForward, Direction::kInverse}) {
        plans_.emplace_back(LineLayout{length, all_.stride, lines, all_.distance}, direction, true);
      }
    }
  }

  void run(std::complex<Real>* data, Direction direction) const {
    const Index groups = ceil_div(all_.lines, kLinesPerTask);
    const Index slab = all_.length * all_.lines;
    run_tasks(slabs_ * groups, slabs_ * slab, [&](Index begin, Index end) {
      for (Index task = begin; task < end; ++task) {
        const Index group = task % groups;
        std::complex<Real>* first =
            data + task / groups * slab + group * kLinesPerTask * all_.distance;
        plans_[(group == groups - 1 ? 2 : 0) + static_cast<int>(direction)].run(first, first);
      }
    });
  }

 private:
  LineLayout all_;  // the lines of one slab
  Index slabs_;
  std::vector<FftwPlan<Real>> plans_;  // both directions for a full group, then the last group
};

template <class Real>
class WholeFft final : public Fft {
 public:
  explicit WholeFft(const FftSpec& spec) {
    Index points = spec.batch;
    for (const Index length : spec.lengths) points *= length;
    Index inner = spec.interleaved ? spec.batch : 1;
    for (const Index length : spec.lengths) {
      axes_.emplace_back(inner, length, points / (inner * length));
      inner *= length;
    }
  }

  void run(std::byte* data, Direction direction) override {
    for (const AxisFft<Real>& axis : axes_) {
      axis.run(reinterpret_cast<std::complex<Real>*>(data), direction);
    }
  }

 private:
  std::vector<AxisFft<Real>> axes_;
};

}  // namespace

std::unique_ptr<Fft> make_fft(const FftSpec& spec) {
  if (spec.precision == Precision::kSingle) return std::make_unique<WholeFft<float>>(spec);
  return std::make_unique<WholeFft<double>>(spec);
}

}  // namespace quench::cpu

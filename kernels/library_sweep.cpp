// The steps between two transforms become one map, and the carried values wait in scratch memory
// while the library transforms them. Lines go through in batches that a large cache holds, and
// a batch has the same lines of every member.
//
// A sine transform is the Fourier transform of the line's odd extension: entry 2n-1-p holds minus
// point p. Bin m+1 of that is -i sqrt(2) exp(i pi (m+1) / 2n) times mode m (2 for the last mode),
// and bin 2n-m-1 the same with the opposite phase.
#include "kernels/library_sweep.hpp"

#include <algorithm>
#include <map>
#include <numbers>

namespace quench {
namespace {

using Kind = SweepSpec::Step::Kind;

constexpr Index kBatchBytes = Index{16} << 20;

// The views of scratch memory that each carried value has. Their slots follow the sweep's own
// arrays.
enum ScratchView : std::uint8_t { kLine, kMirror, kZeroBin, kScratchViews };

// The distance between the carried values' batches, which the libraries need to be aligned alike.
Index scratch_pitch(Index bytes) {
  constexpr Index kAlignment = 256;
  return ceil_div(bytes, kAlignment) * kAlignment;
}

// The scratch memory that one line takes in all members together.
Index bytes_for_line(const SweepSpec& spec) {
  return (spec.basis == Basis::kSine ? 2 : 1) * spec.length * spec.most_carried() * spec.members *
         ArrayType{true, spec.arithmetic}.element_bytes();
}

// Replaces the carried values, and loads of what has been stored, by their formulas.
Rewriter inlining(const std::vector<Value>& carried, const std::map<int, Value>& stored) {
  return Rewriter([=](const Expr& node) -> std::optional<Expr> {
    const auto part = [&](const Value& v) { return node.leaf().re_or_im == 0 ? v.re : v.im; };
    if (node.op() == Op::kCarried) return part(carried.at(node.leaf().id));
    const auto earlier = stored.find(static_cast<int>(node.leaf().id));
    if (node.op() == Op::kLoad && earlier != stored.end()) return part(earlier->second);
    return std::nullopt;
  });
}

class LibrarySweep final : public Operation {
 public:
  LibrarySweep(Backend& backend, const SweepSpec& spec) : backend_(backend), spec_(spec) {
    bool at_modes = spec.starts_at_modes();
    for (auto begin = spec.steps.begin();; at_modes = !at_modes) {
      const auto end =
          std::find_if(begin, spec.steps.end(), std::mem_fn(&SweepSpec::Step::is_transform));
      const bool last = end == spec.steps.end();
      const int transformed = last ? 0 : end->carried;
      const PointwiseSpec map = fuse({begin, end}, at_modes, transformed);
      segments_.push_back({backend.prepare(map), at_modes, map.reductions.size(), transformed});
      if (last) break;
      begin = end + 1;
    }
    if (spec.modes() < spec.length)
      clear_ = backend.prepare(
          PointwiseSpec{spec.arithmetic, {type_}, {{0, 0.0}}, {}, "clear", spec.members});
  }

  void run(const Launch& launch) override {
    for (std::size_t i = 0; i < results_.size(); ++i) results_[i] = identity(ops_[i % ops_.size()]);
    const auto [near, far] = other_axes(spec_.axis);
    const Index3& count = launch.block.count;
    const Index lines = std::max(Index{1}, kBatchBytes / bytes_for_line(spec_));
    const Index width = std::min(count[near], lines);
    const Index depth = lines / width;
    for (Index b = 0; b < count[far]; b += depth) {
      for (Index a = 0; a < count[near]; a += width) {
        views_.assign(launch.arrays.begin(), launch.arrays.begin() + first_scratch_slot_);
        for (View& view : views_) {
          if (view.data != nullptr) view = view.shifted(near, a).shifted(far, b);
        }
        run_batch(launch.block.slice(near, a, std::min(width, count[near] - a))
                      .slice(far, b, std::min(depth, count[far] - b)),
                  launch.scalars);
      }
    }
    if (device_results_) upload_results();
  }

  std::vector<double> results() override { return results_; }

  // The batches are combined on the host, so the results are uploaded only if a caller wants them
  // on the device.
  View result_on_device(std::size_t which) override {
    if (!device_results_) {
      device_results_ = backend_.allocate(std::ssize(results_) * Index{sizeof(double)});
      upload_results();
    }
    return result_view(device_results_.get(), ops_.size(), which, spec_.members);
  }

 private:
  struct Segment {
    std::unique_ptr<Operation> map;
    bool at_modes;
    std::size_t reductions;
    int transformed;  // how many carried values are transformed after the map
  };

  // The segment's reductions are the sweep's from `first` on.
  void add_results(const Segment& segment, std::size_t first) {
    const std::vector<double> parts = segment.map->results();
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const std::size_t which = first + i % segment.reductions;
      double& result = results_[i / segment.reductions * ops_.size() + which];
      result = combine(ops_[which], result, parts[i]);
    }
  }

  void upload_results() {
    const auto bytes = std::as_bytes(std::span(results_));
    backend_.copy(device_results_.get(), bytes.data(), std::ssize(bytes));
  }

  [[nodiscard]] Index padded_length() const { return sine_ ? 2 * spec_.length : spec_.length; }
  [[nodiscard]] int slot(int which, ScratchView view = kLine) const {
    return first_scratch_slot_ + which * kScratchViews + view;
  }

  // The ratio of bin m+1 of the odd extension to mode m.
  [[nodiscard]] Value bin_per_mode() const {
    const Expr wave = Expr::index(spec_.axis) + 1;
    const auto n = static_cast<double>(spec_.length);
    const Expr modulus = select(equal(wave, n), Expr(2), Expr(std::numbers::sqrt2));
    return Value(modulus) * unit_phase(wave / (2 * n) - 0.5);
  }

  // Joins steps into one map, which leaves the first `kept` carried values in scratch memory.
  [[nodiscard]] PointwiseSpec fuse(std::span<const SweepSpec::Step> steps, bool at_modes,
                                   int kept) const {
    PointwiseSpec map{spec_.arithmetic, spec_.arrays};
    map.name = kernel_name(spec_.name, "sweep");
    map.members = spec_.members;
    map.arrays.resize(slot(carried_), type_);
    std::vector<Value> carried(carried_);
    for (int i = 0; i < carried_; ++i) {
      carried[i] = Value::load(slot(i), type_);
      if (sine_ && at_modes) carried[i] = carried[i] / bin_per_mode();
    }
    std::map<int, Value> stored;
    for (const SweepSpec::Step& step : steps) {
      Rewriter inlined = inlining(carried, stored);
      for (const auto& [op, term] : step.reductions) {
        map.reductions.push_back({op, inlined(term)});
      }
      for (std::size_t i = 0; i < step.values.size(); ++i) {
        const Value value = step.values[i].each_part(inlined);
        carried[i] = step.kind == Kind::kAssign ? value : carried[i] * value;
      }
      for (std::size_t i = 0; i < step.slots.size(); ++i)
        stored.insert_or_assign(step.slots[i], carried[i]);
    }
    for (const auto& [to, value] : stored) map.outputs.push_back({to, value});
    for (int i = 0; i < kept; ++i) keep_in_scratch(map, i, carried[i], at_modes);
    return map;
  }

  void keep_in_scratch(PointwiseSpec& map, int which, const Value& carried, bool at_modes) const {
    if (!sine_ || !at_modes) {
      map.outputs.push_back({slot(which), carried});
      if (sine_) map.outputs.push_back({slot(which, kMirror), -carried});
      return;
    }
    // The factor is halved, because the inverse of length 2n multiplies by 2n.
    const Value scale = bin_per_mode() / 2.0;
    map.outputs.push_back({slot(which), carried * scale});
    map.outputs.push_back({slot(which, kMirror), carried * conj(scale)});
    map.outputs.push_back({slot(which, kZeroBin), 0.0});
  }

  // Lines along x lie one after another in scratch memory. Other lines are interleaved, so that x
  // stays the fastest axis.
  [[nodiscard]] View scratch_view(const Block& batch, int which) const {
    const auto [near, far] = other_axes(spec_.axis);
    const Index lines = batch.count[near] * batch.count[far] * spec_.members;
    const Index bytes = scratch_pitch(lines * padded_length() * type_.element_bytes());
    View view{backend_.scratch(carried_ * bytes) + which * bytes, {}, type_.element_bytes()};
    view.stride[spec_.axis] = spec_.axis == 0 ? 1 : lines;
    view.stride[near] = spec_.axis == 0 ? padded_length() : 1;
    view.stride[far] = view.stride[near] * batch.count[near];
    view.member_stride = view.stride[far] * batch.count[far];
    return view;
  }

  Fft& fft(Index lines) {
    std::unique_ptr<Fft>& plan = ffts_[lines];
    if (!plan)
      plan = backend_.prepare(FftSpec{type_.precision, {padded_length()}, lines, spec_.axis > 0});
    return *plan;
  }

  void run_batch(const Block& batch, std::span<const double> scalars) {
    Fft& transform = fft(batch.points() / spec_.length * spec_.members);
    views_.resize(slot(carried_));
    std::size_t reduction = 0;
    for (const Segment& segment : segments_) {
      for (int i = 0; i < carried_; ++i) {
        const View scratch = scratch_view(batch, i);
        views_[slot(i)] = scratch.shifted(spec_.axis, sine_ && segment.at_modes ? 1 : 0);
        views_[slot(i, kMirror)] =
            scratch.shifted(spec_.axis, padded_length() - 1).strided(spec_.axis, -1);
        views_[slot(i, kZeroBin)] = scratch.strided(spec_.axis, 0);
      }
      const Index length = segment.at_modes ? spec_.modes() : spec_.length;
      segment.map->run({batch.slice(spec_.axis, 0, length), views_, scalars});
      if (segment.reductions > 0) add_results(segment, reduction);
      reduction += segment.reductions;
      for (int i = 0; i < segment.transformed; ++i) {
        if (length < spec_.length) {
          const View rest = scratch_view(batch, i).shifted(spec_.axis, length);
          clear_->run({batch.slice(spec_.axis, length, spec_.length - length), {&rest, 1}, {}});
        }
        transform.run(scratch_view(batch, i).data,
                      segment.at_modes ? Direction::kInverse : Direction::kForward);
      }
    }
  }

  Backend& backend_;
  SweepSpec spec_;
  bool sine_ = spec_.basis == Basis::kSine;
  ArrayType type_{true, spec_.arithmetic};
  int carried_ = spec_.most_carried();
  int first_scratch_slot_ = static_cast<int>(spec_.arrays.size());
  std::vector<ReduceOp> ops_ = spec_.reduce_ops();
  std::vector<double> results_ = std::vector<double>(spec_.members * ops_.size());
  Buffer device_results_;
  std::vector<Segment> segments_;
  std::unique_ptr<Operation> clear_;            // sets the modes that are not kept to 0
  std::map<Index, std::unique_ptr<Fft>> ffts_;  // by the number of lines
  std::vector<View> views_;
};

}  // namespace

Index library_scratch_bytes(const SweepSpec& spec) {
  const Index line = bytes_for_line(spec);
  return line * std::max(Index{1}, std::min(spec.lines, kBatchBytes / line));
}

std::unique_ptr<Operation> make_library_sweep(Backend& backend, const SweepSpec& spec) {
  return std::make_unique<LibrarySweep>(backend, spec);
}

}  // namespace quench

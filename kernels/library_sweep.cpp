// The steps between two transforms become one map, and the carried values wait in scratch memory
// while the library transforms them. Lines go through in batches that a large cache holds.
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

using formula::Expr;
using formula::Op;
using formula::Value;
using Kind = SweepSpec::Step::Kind;

constexpr Index kBatchBytes = Index{16} << 20;

// The views of scratch memory that follow the sweep's own arrays.
enum ScratchView : std::uint8_t { kLine, kMirror, kZeroBin, kScratchViews };

class LibrarySweep final : public Operation {
 public:
  LibrarySweep(Backend& backend, const SweepSpec& spec)
      : backend_(backend),
        axis_(spec.axis),
        length_(spec.length),
        sine_(spec.basis == Basis::kSine),
        type_{true, spec.arithmetic},
        first_scratch_slot_(static_cast<int>(spec.arrays.size())),
        folds_(spec.folds()) {
    bool at_modes = spec.starts_at_modes();
    for (auto begin = spec.steps.begin();; at_modes = !at_modes) {
      const auto end =
          std::find_if(begin, spec.steps.end(), std::mem_fn(&SweepSpec::Step::is_transform));
      const bool last = end == spec.steps.end();
      const PointwiseSpec map = fuse(spec, {begin, end}, at_modes, !last);
      segments_.push_back({backend.prepare(map), at_modes, map.reductions.size()});
      if (last) break;
      begin = end + 1;
    }
  }

  void run(const Launch& launch) override {
    totals_.resize(folds_.size());
    std::ranges::transform(folds_, totals_.begin(), identity);
    const auto [near, far] = other_axes(axis_);
    const Index3& count = launch.block.count;
    const Index lines = std::max(Index{1}, kBatchBytes / (padded_length() * type_.element_bytes()));
    const Index width = std::min(count[near], lines);
    const Index depth = lines / width;
    for (Index b = 0; b < count[far]; b += depth) {
      for (Index a = 0; a < count[near]; a += width) {
        views_.clear();
        for (const View& view : launch.arrays.first(first_scratch_slot_)) {
          views_.push_back(view.shifted(near, a).shifted(far, b));
        }
        run_batch(launch.block.slice(near, a, std::min(width, count[near] - a))
                      .slice(far, b, std::min(depth, count[far] - b)),
                  launch.scalars);
      }
    }
  }

  std::vector<double> totals() override { return totals_; }

 private:
  struct Segment {
    std::unique_ptr<Operation> map;
    bool at_modes;
    std::size_t reductions;
  };

  [[nodiscard]] Index padded_length() const { return sine_ ? 2 * length_ : length_; }
  [[nodiscard]] int slot(ScratchView view) const { return first_scratch_slot_ + view; }

  // Bin m+1 of the odd extension over mode m.
  [[nodiscard]] Value bin_per_mode() const {
    const Expr wave = Expr::index(axis_) + 1;
    const auto n = static_cast<double>(length_);
    const Expr modulus = select(equal(wave, n), Expr(2), Expr(std::numbers::sqrt2));
    return Value(modulus) * unit_phase(wave / (2 * n) - 0.5);
  }

  // The steps as one map, which leaves the carried value in scratch memory if `keep` is set.
  [[nodiscard]] PointwiseSpec fuse(const SweepSpec& spec, std::span<const SweepSpec::Step> steps,
                                   bool at_modes, bool keep) const {
    PointwiseSpec map{spec.arithmetic, spec.arrays};
    map.arrays.resize(first_scratch_slot_ + kScratchViews, type_);
    Value carried = Value::load(slot(kLine), type_);
    if (sine_ && at_modes) carried = carried / bin_per_mode();
    std::map<int, Value> stored;
    for (const SweepSpec::Step& step : steps) {
      formula::Rewriter inlined([&](const Expr& node) -> std::optional<Expr> {
        const auto part = [&](const Value& v) { return node.leaf().part == 0 ? v.re : v.im; };
        if (node.op() == Op::kCarried) return part(carried);
        const auto earlier = stored.find(static_cast<int>(node.leaf().id));
        if (node.op() == Op::kLoad && earlier != stored.end()) return part(earlier->second);
        return std::nullopt;
      });
      for (const auto& [fold, term] : step.reductions) {
        map.reductions.push_back({fold, inlined(term)});
      }
      if (step.kind == Kind::kAssign) carried = step.value.each_part(inlined);
      if (step.kind == Kind::kMultiply) carried = carried * step.value.each_part(inlined);
      if (step.kind == Kind::kStore) stored.insert_or_assign(step.slot, carried);
    }
    for (const auto& [to, value] : stored) map.outputs.push_back({to, value});
    if (keep) keep_in_scratch(map, carried, at_modes);
    return map;
  }

  void keep_in_scratch(PointwiseSpec& map, const Value& carried, bool at_modes) const {
    if (!sine_ || !at_modes) {
      map.outputs.push_back({slot(kLine), carried});
      if (sine_) map.outputs.push_back({slot(kMirror), -carried});
      return;
    }
    // Halved, because the inverse of length 2n multiplies by 2n.
    const Value scale = bin_per_mode() / 2.0;
    map.outputs.push_back({slot(kLine), carried * scale});
    map.outputs.push_back({slot(kMirror), carried * conj(scale)});
    map.outputs.push_back({slot(kZeroBin), 0.0});
  }

  // Lines along x lie one after another. Others are interleaved, so that x stays the fastest axis.
  [[nodiscard]] View scratch_view(const Block& batch) const {
    const auto [near, far] = other_axes(axis_);
    const Index lines = batch.count[near] * batch.count[far];
    View view{backend_.scratch(lines * padded_length() * type_.element_bytes()),
              {},
              type_.element_bytes()};
    view.stride[axis_] = axis_ == 0 ? 1 : lines;
    view.stride[near] = axis_ == 0 ? padded_length() : 1;
    view.stride[far] = view.stride[near] * batch.count[near];
    return view;
  }

  Fft& fft(Index lines) {
    std::unique_ptr<Fft>& plan = ffts_[lines];
    if (!plan)
      plan = backend_.prepare(FftSpec{type_.precision, {padded_length()}, lines, axis_ > 0});
    return *plan;
  }

  void run_batch(const Block& batch, std::span<const double> scalars) {
    Fft& transform = fft(batch.points() / length_);
    const View scratch = scratch_view(batch);
    views_.resize(first_scratch_slot_ + kScratchViews);
    views_[slot(kMirror)] = scratch.shifted(axis_, padded_length() - 1).strided(axis_, -1);
    views_[slot(kZeroBin)] = scratch.strided(axis_, 0);
    std::size_t total = 0;
    for (const Segment& segment : segments_) {
      views_[slot(kLine)] = scratch.shifted(axis_, sine_ && segment.at_modes ? 1 : 0);
      segment.map->run({batch, views_, scalars});
      if (segment.reductions > 0) {
        for (const double part : segment.map->totals()) {
          totals_[total] = combine(folds_[total], totals_[total], part);
          ++total;
        }
      }
      if (&segment == &segments_.back()) break;
      transform.run(scratch.data, segment.at_modes ? Direction::kInverse : Direction::kForward);
    }
  }

  Backend& backend_;
  int axis_;
  Index length_;
  bool sine_;
  ArrayType type_;
  int first_scratch_slot_;
  std::vector<Fold> folds_;
  std::vector<Segment> segments_;
  std::map<Index, std::unique_ptr<Fft>> ffts_;  // by the number of lines
  std::vector<View> views_;
  std::vector<double> totals_;
};

}  // namespace

Index library_scratch_bytes(const SweepSpec& spec) {
  const Index line = (spec.basis == Basis::kSine ? 2 : 1) * spec.length *
                     ArrayType{true, spec.arithmetic}.element_bytes();
  return line * std::max(Index{1}, std::min(spec.lines, kBatchBytes / line));
}

std::unique_ptr<Operation> make_library_sweep(Backend& backend, const SweepSpec& spec) {
  return std::make_unique<LibrarySweep>(backend, spec);
}

}  // namespace quench

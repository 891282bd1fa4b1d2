#include "solvers/gpe/core/convolution.hpp"

#include <numbers>
#include <ranges>

namespace quench::gpe {

WaveVector Convolution::modes() const {
  WaveVector modes;
  for (int axis = 0; axis < grid_.dimensions; ++axis) {
    const Expr waves = grid_.waves(axis, is_isolated_along(axis) ? kShift : 0);
    modes.k[axis] = waves * (2 * std::numbers::pi / grid_.length(axis));
    if (!is_isolated_along(axis))
      modes.is_nyquist[axis] = equal(waves, -static_cast<double>(grid_.points[axis]) / 2);
  }
  return modes;
}

Value Convolution::shift(int axis) const {
  if (!is_isolated_along(axis)) return 1;
  return unit_phase(Expr::index(axis) * (-2 * kShift / static_cast<double>(grid_.points[axis])));
}

void Convolution::append(SpectralPipeline& pipeline, int axis, const ArrayArg& field,
                         const ArrayArg& scratch, const Transform& transform) const {
  // y comes between the others, because slabs seldom cut it.
  std::vector axes = axis == 1 ? std::vector{1, 0, 2} : std::vector{axis, 1, 2 - axis};
  std::erase_if(axes, [&](int other) { return other >= grid_.dimensions; });
  if (isolated_ == 0) {
    append_periodic(pipeline, axes, field, transform);
  } else {
    append_shifted(pipeline, axes, {field, scratch}, transform);
  }
}

// The density is real, so half of the first axis's modes determine the rest.
void Convolution::append_periodic(SpectralPipeline& pipeline, std::span<const int> axes,
                                  const ArrayArg& field, const Transform& transform) const {
  const int first = axes.front();
  const double half = static_cast<double>(grid_.points[first]) / 2;
  pipeline.forward(first).narrow(first, static_cast<Index>(half) + 1);
  for (const int axis : axes.subspan(1)) pipeline.forward(axis);
  pipeline.multiply({transform(0, 1 / static_cast<double>(grid_.whole().points()))});
  for (const int axis : std::views::reverse(axes.subspan(1))) pipeline.inverse(axis);
  pipeline.store().end();
  const Expr mode = Expr::index(first);
  pipeline.load({field}).multiply({less(0, mode) * less(mode, half) + 1 - less(half, mode)});
  pipeline.inverse(first);
}

// The two sets of the last axis never reach memory, and the first axis has only one.
void Convolution::append_shifted(SpectralPipeline& pipeline, std::span<const int> axes,
                                 SpectralPipeline::Storage work, const Transform& transform) const {
  const int first_isolated =
      *std::ranges::find_if(axes, [&](int axis) { return is_isolated_along(axis); });
  const auto doubles = [&](int axis) { return is_isolated_along(axis) && axis != first_isolated; };
  const Value one = Value::carried(0);
  const Value other = Value::carried(1);
  const auto forward = [&](int axis, const SpectralPipeline::Storage& storage) {
    if (doubles(axis)) {
      pipeline.carry({one * shift(axis), conj(one) * shift(axis)}, storage);
    } else if (is_isolated_along(axis)) {
      pipeline.multiply({shift(axis)});
    }
    pipeline.forward(axis);
  };
  const auto inverse = [&](int axis, const ArrayArg& storage) {
    pipeline.inverse(axis);
    if (doubles(axis)) {
      pipeline.carry({one * conj(shift(axis)) + conj(other) * shift(axis)}, {storage});
    } else if (is_isolated_along(axis)) {
      pipeline.multiply({conj(shift(axis))});
    }
  };

  const std::span outer = axes.first(axes.size() - 1);
  std::vector<AxisSet> mirrored{0};  // by work field
  AxisSet transformed = 0;
  for (const int axis : outer) {
    if (transformed != 0) pipeline.load({work[0]});
    forward(axis, work);
    pipeline.store().end();
    if (doubles(axis)) mirrored.push_back(transformed);
    transformed |= axis_bit(axis);
  }
  if (mirrored.size() == 1) work.pop_back();

  const double scale =
      std::ldexp(1 / static_cast<double>(grid_.whole().points()), 1 - std::popcount(isolated_));
  for (std::size_t i = 0; i < work.size(); ++i) {
    if (!outer.empty()) pipeline.load({work[i]});
    forward(axes.back(), {work[i]});
    SpectralPipeline::Values kernels{transform(mirrored[i], scale)};
    if (doubles(axes.back())) kernels.emplace_back(transform(mirrored[i] ^ transformed, scale));
    pipeline.multiply(kernels);
    inverse(axes.back(), work[i]);
    pipeline.store().end();
  }
  pipeline.load(work);
  for (const int axis : std::views::reverse(outer)) inverse(axis, work[0]);
}

}  // namespace quench::gpe

#include "solvers/observe/vortices/background_density.hpp"

#include "kernels/formula/neighbours.hpp"

namespace quench {
namespace {

constexpr ArrayArg kResult = ArrayArg::field("result", kComplex);
constexpr ArrayArg kSource = ArrayArg::field("source", kComplex);
constexpr ScalarArg kReaches{"reach"};  // by axis
constexpr ScalarArg kCellsDone{"cells_done"};

KernelSpec setting_result(const Domain& domain, const Value& value) {
  return {"background_density", {{kResult, value}}, {}, domain.precision()};
}

// background = max(background, min(density ahead, density behind))
Value raised_by(const Value& result, const Value& sides) {
  return {max(result.re, min(sides.re, sides.im)), result.im};
}

// Fourier's shift theorem fetches the densities on both sides, along one axis after another.
SpectralPipeline shifting_by_transforms(Domain& domain, const MemberScalars& reaches,
                                        bool uses_halos) {
  SpectralPipeline pipeline(domain, "background_density");
  if (uses_halos) pipeline.use_halos();
  const Value result = kResult.value();
  for (int axis = 0; axis < domain.grid().dimensions; ++axis) {
    const Block lines = uses_halos ? domain.padded_block() : domain.grid().whole();
    const auto n = static_cast<double>(lines.count[axis]);
    const Expr mode = Expr::index(axis) - static_cast<double>(lines.first[axis]);
    const Value ahead = unit_phase(mode * reaches[axis] * (2 / n));
    pipeline.carry({result.im}, {kResult}).forward(axis);
    pipeline.multiply({(ahead + Value(0, 1) * conj(ahead)) * (1 / n)}).inverse(axis);
    pipeline.assign({raised_by(result, Value::carried())}).store().end();
  }
  return pipeline;
}

}  // namespace

BackgroundDensity::BackgroundDensity(Domain& domain)
    : domain_(domain),
      reaches_(domain, kReaches, kAxes),
      density_(domain, setting_result(domain, Value(0, abs_squared(kSource.value())))) {
  if (domain.split().is_slabs()) {
    transforms_ = shifting_by_transforms(domain, reaches_, false);
    // At a wall, the halos would not wrap round the box as the transforms do.
    if (const auto& padding = domain.split().padding(); padding && padding->is_periodic)
      within_halos_ = shifting_by_transforms(domain, reaches_, true);
    return;
  }
  // The steps wrap round the box even between walls, as the transforms do.
  const Value source = kSource.value();
  halos_.emplace(domain, kAllAxes, ArrayType{kComplex, domain.precision()});
  for (int axis = 0; axis < domain.grid().dimensions; ++axis) {
    const Value sides(shifted(source.re, axis, 1), shifted(source.im, axis, -1));
    const Value moved = select(less(kCellsDone, reaches_[axis]), sides, source);
    steps_.emplace_back(domain, StencilKernelSpec{setting_result(domain, moved)}, *halos_);
  }
  opening_.emplace(domain, setting_result(domain, Value(source.im, source.im)));
  closing_.emplace(domain, setting_result(domain, raised_by(kResult.value(), source)));
}

void BackgroundDensity::find(Field& psi, std::span<const Reaches> reaches, Field& result) {
  Reaches furthest{};
  for (Index member = 0; member < domain_.members(); ++member) {
    for (int axis = 0; axis < kAxes; ++axis)
      furthest[axis] =
          std::max(furthest[axis], reaches_.value(member, axis) = reaches[member][axis]);
  }
  const Bindings bound = reaches_.bindings();
  density_.run({{kResult, result}, {kSource, psi}});
  if (transforms_) {
    const std::optional<Padding>& padding = domain_.split().padding();
    const bool halos_suffice =
        within_halos_ && furthest[padding->axis] <= static_cast<double>(padding->depth);
    (halos_suffice ? within_halos_ : transforms_)->run({{kResult, result}, bound});
    return;
  }
  Field sides = domain_.make_field(kComplex);
  Field further = domain_.make_field(kComplex);
  for (int axis = 0; axis < domain_.grid().dimensions; ++axis) {
    opening_.value().run({{kResult, sides}, {kSource, result}});
    for (int step = 0; step < static_cast<int>(furthest[axis]); ++step) {
      steps_[axis].run(
          {{kResult, further}, {kSource, sides}, {kCellsDone, static_cast<double>(step)}, bound});
      std::swap(sides, further);
    }
    closing_.value().run({{kResult, result}, {kSource, sides}});
  }
}

}  // namespace quench

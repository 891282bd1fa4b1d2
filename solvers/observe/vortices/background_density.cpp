#include "solvers/observe/vortices/background_density.hpp"

#include "kernels/formula/neighbours.hpp"

namespace quench {
namespace {

using formula::Expr;
using formula::Value;

PointwiseSpec setting_first_slot(const Domain& domain, const Value& value) {
  PointwiseSpec spec = domain.pointwise(domain.precision());
  spec.outputs = {{0, value}};
  return spec;
}

Value raised_by(const Value& result, const Value& sides) {
  return {max(result.re, min(sides.re, sides.im)), result.im};
}

}  // namespace

BackgroundDensity::BackgroundDensity(Domain& domain)
    : domain_(domain),
      density_(domain, setting_first_slot(domain, Value(0, abs_squared(domain.field(1))))),
      no_cache_(CoefficientCache::none(domain.grid(), domain.split(), domain.precision())) {
  if (domain.split().is_slabs()) {
    prepare_transforms();
  } else {
    prepare_steps();
  }
}

void BackgroundDensity::prepare_transforms() {
  SpectralPipeline& pipeline = transforms_.emplace(domain_, nullptr);
  const Value result = domain_.field(0);
  for (int axis = 0; axis < domain_.grid().dimensions; ++axis) {
    const auto n = static_cast<double>(domain_.grid().points[axis]);
    const Value ahead = unit_phase(Expr::index(axis) * Expr::scalar(axis) * (2 / n));
    pipeline.carry({result.im}, {0}).forward(axis);
    pipeline.multiply({(ahead + Value(0, 1) * conj(ahead)) * (1 / n)}).inverse(axis);
    pipeline.assign({raised_by(result, Value::carried())}).store().end();
  }
}

// They go round the box even between walls, as the transforms do.
void BackgroundDensity::prepare_steps() {
  const Value other = domain_.field(1);
  halos_.emplace(domain_, kAllAxes, domain_.field_type());
  for (int axis = 0; axis < domain_.grid().dimensions; ++axis) {
    const Value sides(shifted(other.re, axis, 1), shifted(other.im, axis, -1));
    steps_.emplace_back(domain_, StencilSpec{setting_first_slot(domain_, sides)}, *halos_,
                        no_cache_);
  }
  opening_.emplace(domain_, setting_first_slot(domain_, Value(other.im, other.im)));
  closing_.emplace(domain_, setting_first_slot(domain_, raised_by(domain_.field(0), other)));
}

void BackgroundDensity::find(Field& psi, const std::array<double, kAxes>& reaches, Field& result) {
  density_.run({&result, &psi});
  if (transforms_) {
    transforms_->run(std::array{&result}, reaches);
    return;
  }
  Field sides = domain_.make_field();
  Field further = domain_.make_field();
  for (int axis = 0; axis < domain_.grid().dimensions; ++axis) {
    opening_.value().run({&sides, &result});
    for (int step = 0; step < static_cast<int>(reaches[axis]); ++step) {
      steps_[axis].run(std::array{&further, &sides}, {});
      std::swap(sides, further);
    }
    closing_.value().run({&result, &sides});
  }
}

}  // namespace quench

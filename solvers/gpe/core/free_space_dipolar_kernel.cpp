#include "solvers/gpe/core/free_space_dipolar_kernel.hpp"

#include <cmath>
#include <numbers>

namespace quench::gpe {

namespace {

constexpr int kOrders = 3;  // a derivative along one axis has order 0, 1 or 2
constexpr int kGaussiansInLaunch = 4;
constexpr ArrayType kProfiles{};

// exp(-s^2 r^2), for s in a geometric series.
struct Gaussians {
  static constexpr double kLogStep = 1.0 / 6;

  explicit Gaussians(const Grid& grid) {
    constexpr double kWidest = 1e4;      // in boxes; wider ones add 1e-12 of the kernel
    constexpr double kNarrowest = 3e-7;  // in cells; narrower ones add as little
    const double diagonal = std::hypot(grid.length(0), grid.length(1), grid.length(2));
    const double cell = std::min({grid.spacing(0), grid.spacing(1), grid.spacing(2)});
    least = 1 / (kWidest * diagonal);
    const double steps = -std::log(kNarrowest * cell * least) / kLogStep;
    count = kGaussiansInLaunch * static_cast<Index>(std::ceil(steps / kGaussiansInLaunch));
  }

  [[nodiscard]] Expr s(const Expr& number) const {
    return least * Expr::apply(Op::kExp, number * kLogStep);
  }
  // A Gaussian's weight in the sum that gives 1 / (4 pi r).
  [[nodiscard]] double weight(Index number) const {
    return kLogStep * s(static_cast<double>(number)).constant() /
           (2 * std::pow(std::numbers::pi, 1.5));
  }

  double least;
  Index count;
};

// The transforms of each Gaussian along one axis, times 1, k and k^2. The indices are the mode, the
// Gaussian and the order.
std::unique_ptr<Operation> prepare_profiles(Domain& domain, const Kinetic& waves, int axis,
                                            const Gaussians& gaussians) {
  const double h = domain.grid().spacing(axis);
  const double n = waves.points(axis);
  const Expr s = gaussians.s(Expr::index(1));
  const auto of_order = [](const Value& zeroth, const Value& first, const Value& second) {
    return select(equal(Expr::index(2), 0), zeroth,
                  select(equal(Expr::index(2), 1), first, second));
  };

  // The real part of the sum over x >= 0 gives that over both sides.
  const Expr x = Expr::index(0) * h;
  const Value samples = of_order(1, Value(0, 2 * s * s * x), 2 * s * s * (1 - 2 * square(s * x))) *
                        (Expr::apply(Op::kExp, -square(s * x)) * select(x, Expr(2 * h), h)) *
                        unit_phase(Expr::index(0) * (-2 * FreeSpaceDipolarKernel::kShift / n));
  const Expr k = Rewriter([](const Expr& node) {
    return node.op() == Op::kIndex ? std::optional(Expr::index(0)) : std::nullopt;
  })(waves.wavenumber(axis, FreeSpaceDipolarKernel::kShift));
  const Expr exact = of_order(1, k, square(k)).re * std::sqrt(std::numbers::pi) / s *
                     Expr::apply(Op::kExp, -square(k / (2 * s)));
  const Expr is_wide = less(s * h, std::sqrt(std::numbers::pi / (2 * n)));

  SweepSpec spec;
  spec.length = domain.grid().points[axis];
  spec.lines = gaussians.count * kOrders;
  spec.arrays = {kProfiles};
  spec.name = "dipolar_profiles";
  spec.assign(samples).forward().assign(select(is_wide, Value::carried().re, exact)).store(0);
  return domain.backend().prepare(spec);
}

constexpr ScalarArg kGaussianWeights{"gaussian_weight"};

// One line of the profiles, as an array that varies along that axis alone.
ArrayArg profile(int gaussian, int axis, int order) {
  return {{"profile", (gaussian * kAxes + axis) * kOrders + order}, {.axes = axis_bit(axis)}};
}

}  // namespace

FreeSpaceDipolarKernel::FreeSpaceDipolarKernel(const Dipolar& dipolar, CoefficientCache& cache)
    : cache_(cache), strength_(real(dipolar.strength)) {
  Part steady{{}, 1};
  for (int i = 0; i < kAxes; ++i) {
    for (int j = 0; j <= i; ++j) {
      const Expr product = real(dipolar.direction[i]) * real(dipolar.direction[j]);
      if (product.is(0)) continue;
      if (i == j && product.is_constant()) {
        steady.entries.push_back({i, i, product.constant()});
      } else {
        parts_.push_back({{{i, j, i == j ? 1.0 : 2.0}}, product});
      }
    }
  }
  if (!steady.entries.empty()) parts_.push_back(steady);
  for (Part& part : parts_) part.array = cache.blank();
}

Index FreeSpaceDipolarKernel::filling_bytes(const Grid& grid) {
  return kProfiles.bytes(
      {grid.points[0] + grid.points[1] + grid.points[2], Gaussians(grid).count, kOrders});
}

// array += sum over Gaussians and entries of weight profile_x profile_y profile_z
KernelSpec FreeSpaceDipolarKernel::adding(const Part& part) {
  Expr sum = 0;
  for (int gaussian = 0; gaussian < kGaussiansInLaunch; ++gaussian) {
    for (const auto& [i, j, weight] : part.entries) {
      Expr term = weight * kGaussianWeights[gaussian];
      for (int axis = kAxes - 1; axis >= 0; --axis)
        term = term * profile(gaussian, axis, (i == axis ? 1 : 0) + (j == axis ? 1 : 0)).re();
      sum = sum + term;
    }
  }
  return {.name = "dipolar_kernel",
          .outputs = {{part.array, part.array.re() + sum}},
          .is_shared = true};
}

void FreeSpaceDipolarKernel::fill(Domain& domain, const Kinetic& waves) const {
  const Gaussians gaussians(domain.grid());
  std::vector<Kernel> adders;
  adders.reserve(parts_.size());
  for (const Part& part : parts_) adders.emplace_back(domain, adding(part));

  std::array<std::unique_ptr<Operation>, kAxes> transforms;
  std::array<Buffer, kAxes> memory;
  std::array<View, kAxes> profiles;
  for (int axis = 0; axis < kAxes; ++axis) {
    const Block all{.count = {domain.grid().points[axis], gaussians.count, kOrders}};
    memory[axis] = domain.backend().allocate(kProfiles.bytes(all.count));
    profiles[axis] = View::dense(memory[axis].get(), kProfiles, all.count);
    transforms[axis] = prepare_profiles(domain, waves, axis, gaussians);
    transforms[axis]->run({all, {&profiles[axis], 1}, {}});
  }

  const auto gaussians_from = [&](Index first, const Block& block) {
    Bindings bindings;
    for (int gaussian = 0; gaussian < kGaussiansInLaunch; ++gaussian) {
      bindings.add(kGaussianWeights[gaussian], gaussians.weight(first + gaussian));
      for (int i = 0; i < kAxes * kOrders; ++i) {
        const auto [axis, order] = std::div(i, kOrders);
        const ArrayArg line = profile(gaussian, axis, order);
        bindings.add(line,
                     View::dense(profiles[axis].at({block.first[axis], first + gaussian, order}),
                                 line.type, block.count));
      }
    }
    return bindings;
  };
  for (const Layout layout : cache_.layouts()) {
    for (Index first = 0; first < gaussians.count; first += kGaussiansInLaunch) {
      Bindings bindings = gaussians_from(first, domain.block(layout));
      for (const Part& part : parts_)
        bindings.add(part.array, cache_.view(part.array.name.index, layout));
      for (Kernel& adder : adders) adder.run_on(domain.block(layout), bindings, layout);
    }
  }
  domain.backend().synchronize();
}

Expr FreeSpaceDipolarKernel::transform(const std::array<int, kAxes>& signs,
                                       const std::function<Expr(const Expr&)>& weigh) const {
  Expr sum = weigh(-strength_);
  for (const auto& [entries, coefficient, array] : parts_) {
    const int sign = signs[entries.front().i] * signs[entries.front().j];
    sum = sum + weigh(3 * sign * strength_ * coefficient) * array.re();
  }
  return sum;
}

}  // namespace quench::gpe

#include "solvers/gpe/core/dipolar_table.hpp"

#include <cmath>
#include <numbers>

#include "solvers/gpe/core/convolution.hpp"

namespace quench::gpe {

namespace {

constexpr int kOrders = 3;  // a derivative along one axis has order 0, 1 or 2
constexpr int kGaussiansInLaunch = 4;
constexpr ArrayType kProfiles{};

// exp(-s^2 r^2), for s in a geometric series.
struct Gaussians {
  static constexpr double kLogStep = 1.0 / 6;

  Gaussians(const Grid& grid, const Dipolar& dipolar) {
    constexpr double kNarrowest = 3e-7;  // in cells; narrower ones add 1e-12 of the kernel
    // Gaussians wider than `widest` boxes also add only 1e-12. Along a periodic axis they cover
    // ever more images, so they fade more slowly.
    const int periodic = grid.dimensions - std::popcount(dipolar.isolated_axes);
    const double widest = std::pow(10, 12 / (kAxes - periodic));
    std::vector<double> lengths = dipolar.widths;
    std::vector<double> cells = dipolar.widths;
    for (int axis = 0; axis < grid.dimensions; ++axis) {
      lengths.push_back(grid.length(axis));
      cells.push_back(grid.spacing(axis));
    }
    const double cell = std::ranges::min(cells);
    least = 1 / (widest * std::hypot(lengths[0], lengths[1], lengths[2]));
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
                                            bool is_isolated, const Gaussians& gaussians) {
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
                        unit_phase(Expr::index(0) * (-2 * Convolution::kShift / n));
  Rewriter along_line([](const Expr& node) {
    return node.op() == Op::kIndex ? std::optional(Expr::index(0)) : std::nullopt;
  });
  const Expr k = along_line(waves.wavenumber(axis, is_isolated ? Convolution::kShift : 0));
  const Expr k2 = is_isolated ? square(k) : along_line(waves.wavenumber_squared(axis));
  const Expr exact = of_order(1, k, k2).re * std::sqrt(std::numbers::pi) / s *
                     Expr::apply(Op::kExp, -k2 / square(2 * s));
  const Expr is_wide = less(s * h, is_isolated ? std::sqrt(std::numbers::pi / (2 * n)) : 0);

  SweepSpec spec;
  spec.length = domain.grid().points[axis];
  spec.lines = gaussians.count * kOrders;
  spec.arrays = {kProfiles};
  spec.name = "dipolar_profiles";
  spec.assign(samples).forward().assign(select(is_wide, Value::carried().re, exact)).store(0);
  return domain.backend().prepare(spec);
}

// The transform of exp(-s^2 x^2) times k^order, averaged over the wavenumbers of a missing axis.
// Their weight is the squared transform of the cloud's density along it. The order is 0 or 2.
double averaged_profile(double s, double width, int order) {
  const double spread = 1 + 2 * (s * width) * (s * width);
  return std::sqrt(2 * std::numbers::pi / spread) * width * (order == 0 ? 1 : 2 * s * s / spread);
}

constexpr ScalarArg kGaussianWeights{"gaussian_weight"};
constexpr ScalarArg kAveragedProfiles{"averaged_profile"};

int profile_number(int gaussian, int axis, int order) {
  return (gaussian * kAxes + axis) * kOrders + order;
}

// One line of the profiles, as an array that varies along that axis alone.
ArrayArg profile(int gaussian, int axis, int order) {
  return {{"profile", profile_number(gaussian, axis, order)}, {.axes = axis_bit(axis)}};
}

}  // namespace

DipolarTable::DipolarTable(const Grid& grid, const Dipolar& dipolar, CoefficientCache& cache)
    : cache_(cache), dipolar_(dipolar) {
  Part steady{{}, 1};
  for (int i = 0; i < kAxes; ++i) {
    for (int j = 0; j <= i; ++j) {
      const Expr product = real(dipolar.direction[i]) * real(dipolar.direction[j]);
      if (product.is(0) || (i != j && i >= grid.dimensions)) continue;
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

Index DipolarTable::filling_bytes(const Grid& grid, const Dipolar& dipolar) {
  return kProfiles.bytes(
      {grid.points[0] + grid.points[1] + grid.points[2], Gaussians(grid, dipolar).count, kOrders});
}

// array += sum over Gaussians and entries of weight profile_x profile_y profile_z
KernelSpec DipolarTable::adding(const Part& part, int dimensions) {
  Expr sum = 0;
  for (int gaussian = 0; gaussian < kGaussiansInLaunch; ++gaussian) {
    for (const auto& [i, j, weight] : part.entries) {
      Expr term = weight * kGaussianWeights[gaussian];
      for (int axis = kAxes - 1; axis >= 0; --axis) {
        const int order = (i == axis ? 1 : 0) + (j == axis ? 1 : 0);
        term =
            term * (axis < dimensions ? profile(gaussian, axis, order).re()
                                      : kAveragedProfiles[profile_number(gaussian, axis, order)]);
      }
      sum = sum + term;
    }
  }
  return {.name = "dipolar_kernel",
          .outputs = {{part.array, part.array.re() + sum}},
          .is_shared = true};
}

void DipolarTable::fill(Domain& domain, const Kinetic& waves) const {
  const int dimensions = domain.grid().dimensions;
  const Gaussians gaussians(domain.grid(), dipolar_);
  std::vector<Kernel> adders;
  adders.reserve(parts_.size());
  for (const Part& part : parts_) adders.emplace_back(domain, adding(part, dimensions));

  std::array<std::unique_ptr<Operation>, kAxes> transforms;
  std::array<Buffer, kAxes> memory;
  std::array<View, kAxes> profiles;
  for (int axis = 0; axis < dimensions; ++axis) {
    const Block all{.count = {domain.grid().points[axis], gaussians.count, kOrders}};
    memory[axis] = domain.backend().allocate(kProfiles.bytes(all.count));
    profiles[axis] = View::dense(memory[axis].get(), kProfiles, all.count);
    transforms[axis] =
        prepare_profiles(domain, waves, axis, dipolar_.is_isolated_along(axis), gaussians);
    transforms[axis]->run({all, {&profiles[axis], 1}, {}});
  }

  const auto gaussians_from = [&](Index first, const Block& block) {
    Bindings bindings;
    for (int gaussian = 0; gaussian < kGaussiansInLaunch; ++gaussian) {
      bindings.add(kGaussianWeights[gaussian], gaussians.weight(first + gaussian));
      for (int i = 0; i < kAxes * kOrders; ++i) {
        const auto [axis, order] = std::div(i, kOrders);
        if (axis >= dimensions) {
          const double s = gaussians.s(static_cast<double>(first + gaussian)).constant();
          bindings.add(kAveragedProfiles[profile_number(gaussian, axis, order)],
                       averaged_profile(s, dipolar_.widths[axis - dimensions], order));
          continue;
        }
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

Expr DipolarTable::transform(AxisSet mirrored, const Weigh& weigh) const {
  const double overlap = dipolar_.transverse_overlap();
  Expr sum = weigh(-overlap);
  for (const auto& [entries, coefficient, array] : parts_) {
    const AxisSet odd = axis_bit(entries.front().i) ^ axis_bit(entries.front().j);
    const double sign = std::popcount(odd & mirrored) == 1 ? -1 : 1;
    sum = sum + weigh(3 * sign * overlap * coefficient) * array.re();
  }
  return sum;
}

}  // namespace quench::gpe

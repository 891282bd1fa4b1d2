#include "solvers/gpe/free_space_dipolar_kernel.hpp"

#include <cmath>
#include <numbers>

namespace quench::gpe {

using formula::Expr;
using formula::Op;
using formula::Value;

namespace {

constexpr int kOrders = 3;  // of derivatives along one axis: 0, 1 and 2
constexpr int kGaussiansInPass = 4;
constexpr ArrayType kProfiles{};

// exp(-s^2 r^2), for s in a geometric series.
struct Gaussians {
  static constexpr double kLogStep = 1.0 / 6;

  explicit Gaussians(const Grid& grid) {
    constexpr double kWidest = 1e4;      // of the box; wider ones add 1e-12 of the kernel
    constexpr double kNarrowest = 3e-7;  // of a cell; likewise
    const double diagonal = std::hypot(grid.length(0), grid.length(1), grid.length(2));
    const double cell = std::min({grid.spacing(0), grid.spacing(1), grid.spacing(2)});
    least = 1 / (kWidest * diagonal);
    const double steps = -std::log(kNarrowest * cell * least) / kLogStep;
    count = kGaussiansInPass * static_cast<Index>(std::ceil(steps / kGaussiansInPass));
  }

  [[nodiscard]] Expr s(const Expr& number) const {
    return least * Expr::apply(Op::kExp, number * kLogStep);
  }
  // In the sum that gives 1 / (4 pi r).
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
  const Expr k = formula::Rewriter([](const Expr& node) {
    return node.op() == Op::kIndex ? std::optional(Expr::index(0)) : std::nullopt;
  })(waves.wavenumber(axis, FreeSpaceDipolarKernel::kShift));
  const Expr exact = of_order(1, k, square(k)).re * std::sqrt(std::numbers::pi) / s *
                     Expr::apply(Op::kExp, -square(k / (2 * s)));
  const Expr is_wide = less(s * h, std::sqrt(std::numbers::pi / (2 * n)));

  SweepSpec spec;
  spec.length = domain.grid().points[axis];
  spec.lines = gaussians.count * kOrders;
  spec.arrays = {kProfiles};
  spec.assign(samples).forward().assign(select(is_wide, Value::carried().re, exact)).store(0);
  return domain.backend().prepare(spec);
}

// After the table.
int profile_slot(int gaussian, int axis, int order) {
  return 1 + (gaussian * kAxes + axis) * kOrders + order;
}

}  // namespace

FreeSpaceDipolarKernel::FreeSpaceDipolarKernel(const Dipolar& dipolar, CoefficientCache& cache)
    : cache_(cache), strength_(real(dipolar.strength)) {
  Part steady{{}, 1, {}};
  for (int i = 0; i < kAxes; ++i) {
    for (int j = 0; j <= i; ++j) {
      const Expr product = real(dipolar.direction[i]) * real(dipolar.direction[j]);
      if (product.is(0)) continue;
      if (i == j && product.is_constant()) {
        steady.entries.push_back({i, i, product.constant()});
      } else {
        parts_.push_back({{{i, j, i == j ? 1.0 : 2.0}}, product, {}});
      }
    }
  }
  if (!steady.entries.empty()) parts_.push_back(steady);
  for (Part& part : parts_) part.table = cache.blank();
}

Index FreeSpaceDipolarKernel::filling_bytes(const Grid& grid) {
  return kProfiles.bytes(
      {grid.points[0] + grid.points[1] + grid.points[2], Gaussians(grid).count, kOrders});
}

std::unique_ptr<Operation> FreeSpaceDipolarKernel::prepare_adding(Domain& domain,
                                                                  const Part& part) {
  const ArrayType table{false, domain.precision()};
  PointwiseSpec spec{.arrays = std::vector(profile_slot(kGaussiansInPass, 0, 0), table)};
  Expr sum = 0;
  for (int gaussian = 0; gaussian < kGaussiansInPass; ++gaussian) {
    for (const auto& [i, j, weight] : part.entries) {
      Expr term = weight * Expr::scalar(gaussian);
      for (int axis = kAxes - 1; axis >= 0; --axis) {
        const int place = profile_slot(gaussian, axis, (i == axis ? 1 : 0) + (j == axis ? 1 : 0));
        spec.arrays[place] = {.axes = axis_bit(axis)};
        term = term * Expr::load(place, 0, axis_bit(axis));
      }
      sum = sum + term;
    }
  }
  spec.outputs = {{0, Value::load(0, table) + sum}};
  return domain.backend().prepare(spec);
}

void FreeSpaceDipolarKernel::fill(Domain& domain, const Kinetic& waves) const {
  const Gaussians gaussians(domain.grid());
  std::vector<std::unique_ptr<Operation>> work;
  work.reserve(parts_.size() + kAxes);
  for (const Part& part : parts_) work.push_back(prepare_adding(domain, part));
  std::array<Buffer, kAxes> memory;
  std::array<View, kAxes> profiles;
  for (int axis = 0; axis < kAxes; ++axis) {
    const Block all{.count = {domain.grid().points[axis], gaussians.count, kOrders}};
    memory[axis] = domain.backend().allocate(kProfiles.bytes(all.count));
    profiles[axis] = View::dense(memory[axis].get(), kProfiles, all.count);
    work.emplace_back(prepare_profiles(domain, waves, axis, gaussians))
        ->run({all, {&profiles[axis], 1}, {}});
  }

  std::vector<View> views(profile_slot(kGaussiansInPass, 0, 0));
  std::array<double, kGaussiansInPass> weights{};
  const auto aim_at = [&](Index first, const Block& block) {
    for (int i = 0; i < kGaussiansInPass * kAxes * kOrders; ++i) {
      const int gaussian = i / (kAxes * kOrders);
      const int axis = i / kOrders % kAxes;
      std::byte* const line = profiles[axis].at({block.first[axis], first + gaussian, i % kOrders});
      views[profile_slot(gaussian, axis, i % kOrders)] =
          View::dense(line, {.axes = axis_bit(axis)}, block.count);
      weights[gaussian] = gaussians.weight(first + gaussian);
    }
  };
  for (const Layout layout : cache_.layouts()) {
    for (Index first = 0; first < gaussians.count; first += kGaussiansInPass) {
      aim_at(first, domain.block(layout));
      for (std::size_t i = 0; i < parts_.size(); ++i) {
        views.front() = cache_.views(layout).at(parts_[i].table.leaf().id - kFieldSlots);
        work[i]->run({domain.block(layout), views, weights});
      }
    }
  }
  domain.backend().synchronize();
}

Expr FreeSpaceDipolarKernel::transform(const std::array<int, kAxes>& signs,
                                       const std::function<Expr(const Expr&)>& weigh) const {
  Expr sum = weigh(-strength_);
  for (const auto& [entries, coefficient, table] : parts_) {
    const int sign = signs[entries.front().i] * signs[entries.front().j];
    sum = sum + weigh(3 * sign * strength_ * coefficient) * table;
  }
  return sum;
}

}  // namespace quench::gpe

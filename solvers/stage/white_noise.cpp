#include "solvers/stage/white_noise.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/formula/functions.hpp"

namespace quench {
namespace {

constexpr ScalarArg kNoiseAmplitude{"noise_amplitude"};
constexpr ScalarArg kNoiseOrigin{"noise_origin"};  // by axis

bool is_noisy(const Expr& node) { return node.uses().white_noise; }

bool passes_noise_on(const Expr& node) {
  const std::span<const Expr> of = node.arguments();
  switch (node.op()) {
    case Op::kWhiteNoise:
    case Op::kNegate:
    case Op::kAdd:
    case Op::kSubtract: return true;
    case Op::kMultiply: return !is_noisy(of[0]) || !is_noisy(of[1]);
    case Op::kDivide: return !is_noisy(of[1]);
    case Op::kSelect:
    case Op::kWhere: return !is_noisy(of[0]);
    default: return is_operator(node.op()) && std::ranges::none_of(of.subspan(1), is_noisy);
  }
}

// The node without the summands or branches that have no noise.
Expr with_noisy_terms_only(const Expr& node) {
  const std::span<const Expr> of = node.arguments();
  const auto kept = [&](int i) { return is_noisy(of[i]) ? of[i] : 0; };
  switch (node.op()) {
    case Op::kAdd:
    case Op::kSubtract: return Expr::apply(node.op(), kept(0), kept(1));
    case Op::kSelect:
    case Op::kWhere: return Expr::apply(node.op(), of[0], kept(1), kept(2));
    default: return node;
  }
}

std::optional<Expr> unless_noisy(const Expr& node) {
  return is_noisy(node) ? std::nullopt : std::optional(node);
}

}  // namespace

bool is_linear_in_noise(const Value& rate) {
  return std::ranges::all_of(
      formula::post_order(std::array{rate.re, rate.im}),
      [](const Expr& node) { return !is_noisy(node) || passes_noise_on(node); });
}

Value without_noise(const Value& rate) {
  return rate.each_part(Rewriter([](const Expr& node) {
    return node.op() == Op::kWhiteNoise ? std::optional<Expr>(0) : unless_noisy(node);
  }));
}

Value noise_part(const Value& rate) {
  Rewriter prune(unless_noisy, with_noisy_terms_only);
  return rate.each_part([&](const Expr& part) { return is_noisy(part) ? prune(part) : 0; });
}

Expr with_draws(const Expr& formula) {
  Rewriter from_origin([](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kIndex) return std::nullopt;
    return node + kNoiseOrigin[static_cast<Index>(node.leaf().id)];
  });
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kWhiteNoise) return unless_noisy(node);
    const Value normal =
        formula::functions().at("noise").build({{}, formula::Key::of(node.leaf())});
    return kNoiseAmplitude * from_origin(normal.re);
  })(formula);
}

// A float could not hold a large count of steps. So each step moves the grid to a place of its own
// in a lattice of 2^69 draws, where every index stays exact. The stage counts by its starting time,
// so that a run which goes on from another's file draws anew.
Bindings noise_of_step(const Stage& stage, Index number, double dt) {
  constexpr unsigned kBitsOfOrigin = 23;
  std::uint64_t hash = point_math::scramble(std::bit_cast<std::uint64_t>(stage.start + 0.0)) ^
                       static_cast<std::uint64_t>(number);
  Bindings scalars(kNoiseAmplitude, 1 / std::sqrt(stage.grid.cell_volume() * dt));
  for (int axis = 0; axis < kAxes; ++axis) {
    hash = point_math::scramble(hash);
    scalars.add(kNoiseOrigin[axis], static_cast<double>(hash >> (64 - kBitsOfOrigin)));
  }
  return scalars;
}

}  // namespace quench

#include "solvers/stage/integrals.hpp"

#include <algorithm>
#include <memory>

#include "kernels/formula/calculus.hpp"

namespace quench {

Integrals::MakeRound Integrals::of_point_values(Domain& domain) {
  return [&domain](const Reductions& sums) -> Round {
    return [kernel = std::make_shared<GridKernel>(domain, KernelSpec{"integrals", {}, sums})](
               const Bindings& given) -> Kernel& { return kernel->run(given); };
  };
}

Expr Integrals::operator()(const Expr& formula, const CellMean& cell_mean) {
  return Rewriter(
      [](const Expr& node) { return node.uses().integrals ? std::nullopt : std::optional(node); },
      [&](const Expr& node) { return is_integral(node.op()) ? value_of(node, cell_mean) : node; })(
      formula);
}

// NOLINTNEXTLINE(misc-no-recursion): a mean asks for two integrals, which ask for nothing
Expr Integrals::value_of(const Expr& node, const CellMean& cell_mean) {
  const void* const identity = merge_(node).identity();
  if (const auto known = values_.find(identity); known != values_.end()) return known->second;
  const Expr& integrand = node.arguments().front();
  const auto in_cells = [&](const Expr& f) { return cell_mean ? cell_mean(f) : f; };
  Expr value;
  if (node.op() == Op::kIntegral) {
    value = sum_for(node, in_cells(integrand) * (grid_.relative_volume() * grid_.cell_volume()));
  } else if (grid_.is_uniform() && mask_.is_constant() && in_cells(1).is(1)) {
    value = sum_for(node, in_cells(integrand) * (1 / static_cast<double>(grid_.whole().points())));
  } else {
    const Expr amount = value_of(Expr::apply(Op::kIntegral, integrand), cell_mean);
    value = amount / value_of(Expr::apply(Op::kIntegral, 1), cell_mean);
  }
  return values_.emplace(identity, value).first->second;
}

Expr Integrals::sum_for(const Expr& node, const Expr& term) {
  RoundKey key;
  for (const Expr& inner : formula::post_order({&term, 1})) {
    if (kSums.is_loaded_by(inner)) {
      const RoundKey& earlier = sums_.at(inner.leaf().id).key;
      key = {key.varies || earlier.varies, std::max(key.depth, earlier.depth + 1)};
    } else if (inner.arguments().empty() || is_derivative(inner.op())) {
      key.varies |= inner.uses().data || inner.uses().scalars;
    }
  }
  const ArrayArg result = kSums[std::ssize(sums_)];
  sums_.push_back({node, key});
  rounds_[key].reductions.push_back(sum_of(result.name, select(mask_, term, 0)));
  return result.re();
}

Expr Integrals::restored(const Expr& formula) const {
  std::vector<Expr> nodes;
  Rewriter restore([&](const Expr& node) {
    return kSums.is_loaded_by(node) ? std::optional(nodes.at(node.leaf().id)) : std::nullopt;
  });
  nodes.reserve(sums_.size());
  for (const Sum& sum : sums_) nodes.push_back(restore(sum.node));
  return empty() ? formula : restore(formula);
}

bool Integrals::varies(const Expr& formula) const {
  return varies() && depends_on(formula, [&](const Expr& leaf) {
           return kSums.is_loaded_by(leaf) && sums_.at(leaf.leaf().id).key.varies;
         });
}

bool Integrals::are_read_by(const GridKernel& kernel) const {
  for (Index i = 0; i < std::ssize(sums_); ++i) {
    if (kernel.reads(kSums.name[i])) return true;
  }
  return false;
}

std::vector<Reductions> Integrals::rounds() const {
  std::vector<Reductions> all;
  all.reserve(rounds_.size());
  for (const auto& [key, round] : rounds_) all.push_back(round.reductions);
  return all;
}

void Integrals::prepare(const MakeRound& make) {
  for (auto& [key, round] : rounds_) round.run = make(round.reductions);
}

const Bindings& Integrals::run(const Bindings& given) {
  results_ = {};
  for (auto& [key, round] : rounds_) {
    if (key.varies || round.results.entries().empty()) {
      Kernel& kernel = round.run({results_, given});
      round.results = {};
      for (const NamedReduction& sum : round.reductions)
        round.results.add(kSums[sum.name.index], kernel.result_on_device(sum.name));
    }
    results_.add(round.results);
  }
  return results_;
}

bool integrates_fields(const Expr& formula) {
  return formula.uses().integrals &&
         std::ranges::any_of(formula::post_order({&formula, 1}), [](const Expr& node) {
           return is_integral(node.op()) &&
                  depends_on(node, [](const Expr& leaf) { return leaf.op() == Op::kVariable; });
         });
}

bool has_other_operators(const Expr& formula) {
  return std::ranges::any_of(formula::post_order({&formula, 1}), [](const Expr& node) {
    return is_operator(node.op()) && !is_integral(node.op());
  });
}

}  // namespace quench
